package pullrequest

import (
	"fmt"
	"testing"
)

func TestFitBuiltInCluster(t *testing.T) {
	deployment := func(replicas int, resources string) string {
		return fmt.Sprintf("-- a.yaml --\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: "+
			"{replicas: %d, "+
			"template: {spec: {containers: [{name: a, resources: {%s}}]}}}}\n", replicas, resources)
	}
	for _, c := range []struct {
		name, base, edits string
		want              int
	}{
		{name: "a base that fits", base: deployment(3, "requests: {cpu: 3}")},
		{name: "a base that does not", base: deployment(20, "requests: {cpu: 1}"), want: 10},
		{name: "limits stand for requests", base: deployment(8, "limits: {memory: 8Gi}"), want: 8},
		{name: "pods that fit no worker", base: deployment(20, "requests: {cpu: 64}")},
		{name: "the change gets no room", base: deployment(1, ""), edits: deployment(20, "requests: {cpu: 1}")},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, merge, err := render(t, Options{Base: enter(t, c.base, c.edits)})
			if err != nil {
				t.Fatal(err)
			}
			if got := FitBuiltInCluster(merge); got != c.want || (len(merge.Assumptions) > 0) != (got > 0) {
				t.Errorf("got %d workers and the assumptions %v, want %d", got, merge.Assumptions, c.want)
			}
		})
	}
}
