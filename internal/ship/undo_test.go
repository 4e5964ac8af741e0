package ship

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/report"
)

func (f *fixture) tryUndo(id string) (report.Shipment, error) {
	f.t.Helper()
	past, err := f.Store.Open(id)
	if err != nil {
		f.t.Fatal(err)
	}
	defer past.Close()
	u, err := NewUndo(past)
	if u == nil {
		return past.Shipment, err
	}
	return u.Ship(f.ctx, f.Options)
}

// undo undoes a change, and checks the ending as ship does.
func (f *fixture) undo(id string, state report.State, texts ...string) report.Shipment {
	f.t.Helper()
	f.TakeWrites()
	record, err := f.tryUndo(id)
	f.wantEnd(record, err, state, texts...)
	return record
}

func TestUndo(t *testing.T) {
	scenario(t, "it restores its own fields with their managers, once", func(f *fixture) {
		f.Apply("argocd", "{kind: ConfigMap, metadata: {name: settings}, data: {a: git}}")
		f.ForceConflicts = true
		past := f.ship(patchSettings, report.Shipped)
		f.Set("operator", "{kind: ConfigMap, metadata: {name: settings}, data: {b: later}}")
		record := f.undo(past.ID, report.Shipped)
		f.wantField(settings, "data", "map[a:git b:later]")
		if undoneBy := f.stored(past.ID).UndoneBy; undoneBy != record.ID {
			f.t.Errorf("the change is undone by %q, want %s", undoneBy, record.ID)
		}
		f.undo(past.ID, report.Undone)
		f.wantWrites()
		f.ForceConflicts = false
		f.ship(patchSettings, report.Stopped, `data.a from "argocd"`)
	})
	scenario(t, "it brings back what a deletion took along, as it was when confirmed", func(f *fixture) {
		const secret = "{kind: Secret, metadata: {name: db, namespace: old}, data: {password: %s}}"
		f.Set("kubectl", "{kind: Namespace, metadata: {name: old}}", fmt.Sprintf(secret, "Zmlyc3Q="))
		f.whileConfirming(sync.OnceFunc(func() { f.Set("kubectl", fmt.Sprintf(secret, "c2Vjb25k")) }))
		past := f.ship("delete namespace old", report.Shipped)
		f.undo(past.ID, report.Shipped)
		f.wantField(kube.KindSecret.Named("old", "db"), "data.password", "c2Vjb25k")
	})
	scenario(t, "it knows an object that a later undo has created again", func(f *fixture) {
		first := f.ship(patchSettings, report.Shipped)
		second := f.ship("delete configmap settings", report.Shipped)
		f.undo(second.ID, report.Shipped)
		f.undo(first.ID, report.Shipped)
		f.wantField(settings, "data.a", "old")
	})
	scenario(t, "it leaves what the server refuses", func(f *fixture) {
		const settings = "{kind: ConfigMap, metadata: {name: settings}, data: {a: new}}"
		past := f.ship(f.apply(extraYAML, settings), report.Shipped)
		f.refuse(func(r fakeapi.Request) bool { return r.Verb == "delete" })
		f.undo(past.ID, report.NeedsPerson, "ConfigMap shop/extra is left as it is")
		f.wantWrites("patch ConfigMap shop/settings")
		f.undo(past.ID, report.Stopped, "The dry run is refused")
	})
	scenario(t, "it is not rolled back", func(f *fixture) {
		past := f.ship("set image statefulset/web app=better", report.Shipped)
		f.afterWrite(web, func() { f.setPodsOfWeb(corev1.ConditionFalse) })
		f.undo(past.ID, report.NeedsPerson, "An undo is not rolled back")
	})
	scenario(t, "a change that wrote nothing needs no cluster", func(f *fixture) {
		f.onConfirm = func() string { return "" }
		past := f.ship(patchSettings, report.Stopped)
		f.Target.Config = nil
		f.undo(past.ID, report.Undone, "It wrote nothing")
	})
}

func TestUndoStopsAtLaterEdits(t *testing.T) {
	for name, c := range map[string]struct{ command, later, reason string }{
		"the same field": {
			patchSettings, "{kind: ConfigMap, metadata: {name: settings}, data: {a: theirs}}",
			"ConfigMap shop/settings has been edited since, at data.a",
		},
		"an object that the change created": {
			"create configmap extra", "{kind: ConfigMap, metadata: {name: extra}, data: {a: theirs}}",
			"ConfigMap shop/extra has been edited since",
		},
		"another object in the place of a deleted one": {
			"delete configmap settings", "{kind: ConfigMap, metadata: {name: settings}, data: {a: theirs}}",
			"has been created again since, in another form",
		},
		"an addition to a namespace that the change created": {
			"create namespace fresh", "{kind: Secret, metadata: {name: theirs, namespace: fresh}}",
			"would be deleted too:\n- Secret fresh/theirs",
		},
	} {
		scenario(t, name, func(f *fixture) {
			past := f.ship(c.command, report.Shipped)
			f.Set("kubectl-edit", c.later)
			f.undo(past.ID, report.Stopped, c.reason)
			f.wantWrites()
			if state := f.stored(past.ID).State; state != report.Shipped {
				f.t.Errorf("the change is %s", state)
			}
		})
	}
}

func TestUndoRefusesAnotherCluster(t *testing.T) {
	for want, move := range map[string]func(*fixture){
		"the change was made at": func(f *fixture) { f.Target.Server = "https://other.invalid" },
		"this is not the cluster": func(f *fixture) {
			f.Remove(kube.KindNamespace.Named("", metav1.NamespaceSystem))
			f.Set("kubectl", "{kind: Namespace, metadata: {name: kube-system}}")
		},
	} {
		scenario(t, want, func(f *fixture) {
			past := f.ship(patchSettings, report.Shipped)
			move(f)
			if _, err := f.tryUndo(past.ID); err == nil || !strings.Contains(err.Error(), want) {
				f.t.Errorf("got %v", err)
			}
			f.wantField(settings, "data.a", "new")
		})
	}
}

func TestAnUndoAfterALossIsNotCalledTakenBack(t *testing.T) {
	const partly = "not everything could come back"
	destroyed := report.Shipment{Outcome: &report.Outcome{Findings: errorFinding(report.DataLoss, web)}}
	for name, c := range map[string]struct {
		past, undo report.Shipment
		want       string
	}{
		"no loss":       {report.Shipment{}, report.Shipment{State: report.Shipped}, "taken back"},
		"by the change": {destroyed, report.Shipment{State: report.Shipped}, partly},
		"by the undo":   {report.Shipment{}, report.Shipment{State: report.Shipped, Losses: []string{"data"}}, partly},
		"a part is left": {
			report.Shipment{},
			report.Shipment{State: report.NeedsPerson, Left: []report.Leftover{{}}, Outcome: &report.Outcome{}},
			"a part of it",
		},
	} {
		if !noteUndo(&c.past, c.undo) || !strings.Contains(c.past.Advice, c.want) {
			t.Errorf("%s: got %q, want %q", name, c.past.Advice, c.want)
		}
	}
}
