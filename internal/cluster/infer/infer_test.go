package infer

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

func TestADeletedNamespaceIsNotInferredFromWhatOutlastsIt(t *testing.T) {
	list := func(group, version, resource, kind, namespace string) snapshot.List {
		return snapshot.List{
			Type:  snapshot.Type{Group: group, Version: version, Resource: resource, Kind: kind, Namespaced: true},
			Items: []json.RawMessage{fmt.Appendf(nil, `{"metadata":{"name":"a","namespace":%q}}`, namespace)},
		}
	}
	cluster, err := Complete(&snapshot.Snapshot{Lists: []snapshot.List{
		list("", "v1", "configmaps", "ConfigMap", "unlisted"),
		list("", "v1", "events", "Event", "gone"),
		list("metrics.k8s.io", "v1beta1", "pods", "PodMetrics", "gone"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	if got := snapshot.All[*corev1.Namespace](cluster.Objects); len(got) != 1 || got[0].Name != "unlisted" {
		t.Errorf("got the namespaces %v, want only unlisted", got)
	}
}
