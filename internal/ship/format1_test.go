package ship

import (
	"fmt"
	"os"
	"reflect"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// The first release stored these two changes, with no API group in any reference to an object.
// The first updated objects in the namespace shop, and was rolled back. The second deleted the namespace.
const oldUpdate, oldDeletion = "54040c64", "39c60507"

var oldWeb = kube.KindDeployment.Named("shop", "web")

// useOldRecords gives the fixture a copy of those records, and makes it their cluster, without the namespace shop.
// It marks the update as shipped, so that it can be undone.
func (f *fixture) useOldRecords() {
	home := f.t.TempDir()
	if err := os.CopyFS(home, os.DirFS("history/testdata/format-1")); err != nil {
		f.t.Fatal(err)
	}
	f.Store = history.At(home)
	update, err := f.Store.Open(oldUpdate)
	if err != nil {
		f.t.Fatal(err)
	}
	defer update.Close()
	update.State = report.Shipped
	if err := update.Save(); err != nil {
		f.t.Fatal(err)
	}
	time.Sleep(time.Until(update.Started.Add(time.Hour))) // the virtual clock starts long before

	f.Target.Server = update.Where.Server
	f.Remove(kube.KindNamespace.Named("", "shop"))
	f.Remove(kube.KindNamespace.Named("", metav1.NamespaceSystem))
	f.Set("kubectl", "{kind: Namespace, metadata: {name: kube-system, uid: "+update.Where.UID+"}}")
	f.afterWrite(oldWeb, f.rollOutOldWeb)
}

// rollOutOldWeb plays the controllers and the kubelets of the Deployment, whose pods all become ready at once.
func (f *fixture) rollOutOldWeb() {
	const owner = "{apiVersion: apps/v1, kind: %s, name: %s, uid: %s, controller: true}"
	deployment := fmt.Sprintf(owner, "Deployment", "web", f.Field(oldWeb, "metadata", "uid"))
	replicaSet := fmt.Sprintf(owner, "ReplicaSet", "web-a", "web-a")
	replicas, err := strconv.Atoi(f.Field(oldWeb, "spec", "replicas"))
	if err != nil {
		f.t.Error(err)
	}
	f.Set("controller", "{kind: ReplicaSet, metadata: {name: web-a, uid: web-a, ownerReferences: ["+deployment+"]}}")
	for i := range replicas {
		f.Set("kubelet", fmt.Sprintf(`{kind: Pod, metadata: {name: web-a-%d, ownerReferences: [%s]},
			spec: {nodeName: a}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`,
			i, replicaSet))
	}
	f.Set("controller", fmt.Sprintf(`{kind: Deployment, metadata: {name: web}, status: {observedGeneration: 99,
		replicas: %[1]d, updatedReplicas: %[1]d, availableReplicas: %[1]d}}`, replicas))
}

func (f *fixture) effectsOf(id string) []undo.Effect {
	effects, err := effectsOf(f.Store, id)
	if err != nil || len(effects) == 0 {
		f.t.Fatalf("change %s has %d effects: %v", id, len(effects), err)
	}
	return effects
}

// wantUndone checks that each object of a change has the content that it had before the change.
func (f *fixture) wantUndone(id string) {
	f.t.Helper()
	for _, e := range f.effectsOf(id) {
		now := f.Get(e.Object)
		if differences := e.Differences(e.Before, now); len(differences) > 0 || (now == nil) != (e.Before == nil) {
			f.t.Errorf("%s differs at %q: %v", e.Object, differences, now)
		}
	}
	if state := f.stored(id).State; state != report.Undone {
		f.t.Errorf("change %s is %s", id, state)
	}
}

func TestUndoOfFormat1(t *testing.T) {
	scenario(t, "an update", func(f *fixture) {
		f.useOldRecords()
		f.Set("kubectl", "{kind: Namespace, metadata: {name: shop}}")
		for _, e := range f.effectsOf(oldUpdate) {
			object, _ := e.After.MarshalJSON()
			f.Set("kubectl", string(object))
		}
		record, err := f.tryUndo(oldUpdate)
		f.wantEnd(record, err, report.Shipped)
		f.wantUndone(oldUpdate)
		// The workload is reverted after what it reads only if its reference has gained its group.
		updated := kube.Filter(record.Diff, func(d report.Difference) bool { return d.Action == report.Updated })
		if last := updated[len(updated)-1].Object; last != oldWeb {
			f.t.Errorf("the last update is to %#v", last)
		}
	})
	scenario(t, "a deletion, and then an earlier change to the objects that came back", func(f *fixture) {
		f.useOldRecords()
		before := f.stored(oldDeletion)
		f.undo(oldDeletion, report.Shipped)
		f.wantUndone(oldDeletion)
		after := f.stored(oldDeletion)
		after.State, after.Advice, after.UndoneBy = before.State, before.Advice, before.UndoneBy
		if !reflect.DeepEqual(before, after) {
			f.t.Errorf("saving the old record has changed it from %+v to %+v", before, after)
		}
		// This compares the references of the old undo files with those of the new one.
		f.undo(oldUpdate, report.Shipped, "nothing to change")
	})
}
