package kube

import "testing"

func TestOnlyEtcdNeedsAMajority(t *testing.T) {
	for pods, want := range map[int]int{1: 1, 2: 2, 3: 2, 5: 3} {
		etcd, api := Quorum(Etcd, pods), Quorum(APIServer, pods)
		if etcd != want || api != 1 {
			t.Errorf("of %d pods etcd needs %d, and the API server %d", pods, etcd, api)
		}
	}
}
