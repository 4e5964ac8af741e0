package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// unpack FILE prints a snapshot's JSON.
func unpack(ts *testscript.TestScript, _ bool, args []string) {
	reader, err := gzip.NewReader(strings.NewReader(ts.ReadFile(args[0])))
	ts.Check(err)
	_, err = io.Copy(ts.Stdout(), reader)
	ts.Check(err)
}

// unmoved BEFORE AFTER prints what differs between two snapshots, and fails if an
// object has lost anything of its identity. A line is "created", "deleted",
// "restarted" or "changed", and an object. It leaves out what is always in motion.
func unmoved(ts *testscript.TestScript, _ bool, args []string) {
	read := func(name string) map[kube.Ref]snapshot.Value {
		saved, err := snapshot.Parse([]byte(ts.ReadFile(name)))
		ts.Check(err)
		objects, err := saved.Objects()
		ts.Check(err)
		values := map[kube.Ref]snapshot.Value{}
		for _, o := range objects {
			o.Value.SetResourceVersion("")
			if !o.Type.IsEvent() && !o.Type.IsMetrics() && !o.Ref().Is(kube.KindLease) {
				values[o.Ref()] = o.Value
			}
		}
		return values
	}
	before, after := read(args[0]), read(args[1])
	for _, ref := range slices.SortedFunc(maps.Keys(sets.KeySet(before).Union(sets.KeySet(after))), kube.Ref.Compare) {
		old, now := before[ref], after[ref]
		oldPod, isPod := old.(*corev1.Pod)
		var how string
		switch {
		case old == nil:
			how = "created"
		case now == nil:
			how = "deleted"
		case old.GetUID() != now.GetUID() || !old.GetCreationTimestamp().Time.Equal(now.GetCreationTimestamp().Time) ||
			!equality.Semantic.DeepEqual(old.GetOwnerReferences(), now.GetOwnerReferences()):
			ts.Fatalf("%s has another UID, creation time or owner", ref)
		case isPod && observe.Restarts(oldPod) != observe.Restarts(now.(*corev1.Pod)):
			how = "restarted"
		case !equality.Semantic.DeepEqual(old, now):
			how = "changed"
		default:
			continue
		}
		fmt.Fprintln(ts.Stdout(), how, ref)
	}
}
