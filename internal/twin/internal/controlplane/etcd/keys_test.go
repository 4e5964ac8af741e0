package etcd

import (
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A controller that is told of a write and then reads the object must find that write. The garbage collector, for one,
// reads an owner when it sees its deletion, and does not look again if the owner seems to stay.
func TestReadFindsWhatAWatchHasShown(t *testing.T) {
	const (
		key    = "owner"
		writes = 100
		// With this many, the first has time to read while the store still tells the others.
		watchers = 200
	)
	Start(t.TempDir())
	client := newClient(t)

	var readers sync.WaitGroup
	for range watchers {
		changes := client.Watch(t.Context(), key)
		go func() {
			for change := range changes {
				for _, event := range change.Events {
					wantRevisionOrLater(t, client, key, event.Kv.ModRevision)
					readers.Done()
				}
			}
		}()
	}
	for i := 0; i < writes && !t.Failed(); i++ {
		readers.Add(watchers)
		if _, err := client.Txn(t.Context()).Then(clientv3.OpPut(key, "")).Commit(); err != nil {
			t.Fatal(err)
		}
		readers.Wait()
	}
}

func wantRevisionOrLater(t *testing.T, client *clientv3.Client, key string, shown int64) {
	answer, err := client.Get(t.Context(), key)
	if err != nil {
		t.Error(err)
	} else if answer.Header.Revision < shown {
		t.Errorf("a watch showed revision %d, and a later read found %d", shown, answer.Header.Revision)
	}
}
