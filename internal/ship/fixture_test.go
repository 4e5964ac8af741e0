package ship

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
)

var (
	settings = kube.KindConfigMap.Named("shop", "settings")
	web      = kube.KindStatefulSet.Named("shop", "web")
)

// Commands that many tests ship. The image "bad" makes all pods of web unready.
const (
	patchSettings = `patch configmap settings -p {"data":{"a":"new"}}`
	setBadImage   = "set image statefulset/web app=bad"
)

// fixture is a fake cluster, with a user at a terminal and a rehearsal whose result the test chooses.
// The cluster has the ConfigMap settings, and the StatefulSet web with two ready pods.
type fixture struct {
	*fakeapi.Server
	Options
	t   *testing.T
	ctx context.Context
	// prediction is the result of the change's rehearsal, and rollbackPrediction gives that of any other.
	prediction         report.Report
	rollbackPrediction func(plan.Plan) report.Report
	// onConfirm is called while the user is being asked, and returns the answer.
	onConfirm func() string
	// stdin is the command's standard input.
	stdin string
}

// scenario runs a test against a new fixture, on a virtual clock.
func scenario(t *testing.T, name string, test func(*fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
	})
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{
		Server:             fakeapi.New(t, "{kind: ConfigMap, metadata: {name: settings}, data: {a: old}}"),
		t:                  t,
		ctx:                t.Context(),
		rollbackPrediction: func(plan.Plan) report.Report { return report.Report{} },
		onConfirm:          func() string { return "by the test" },
	}
	f.Options = Options{
		Target:     Target{Config: f.Config(), Context: "prod", Server: fakeapi.Host},
		Store:      history.At(t.TempDir()),
		Terminal:   f,
		Settle:     5 * time.Second,
		WatchLimit: 20 * time.Second,
		rehearser:  f.rehearse,
	}
	f.AddStatefulSet("web", "a", "b")
	f.afterWrite(web, f.followImage)
	return f
}

func (f *fixture) Show(report.Shipment, render.Part) {}
func (f *fixture) Say(line string)                   { f.t.Log(line) }
func (f *fixture) SetStatus(string)                  {}

func (f *fixture) Confirm(context.Context, string) (string, error) { return f.onConfirm(), nil }

func (f *fixture) rehearse(p plan.Plan) (report.Report, error) {
	prediction := f.prediction
	if p.Intent.Undoes {
		prediction = f.rollbackPrediction(p)
	}
	f.Policy.Decide(&prediction)
	return prediction, nil
}

func (f *fixture) hasBadImage() bool {
	return strings.Contains(f.Field(web, "spec", "template"), "image:bad")
}

// followImage plays web's controller and kubelets.
func (f *fixture) followImage() {
	if f.hasBadImage() {
		f.setPodsOfWeb(corev1.ConditionFalse)
	} else {
		f.setPodsOfWeb(corev1.ConditionTrue)
	}
}

func (f *fixture) setPodsOfWeb(ready corev1.ConditionStatus) {
	f.SetPod("web", 0, "a", ready)
	f.SetPod("web", 1, "b", ready)
}

// afterWrite calls do after each write of a client to an object.
func (f *fixture) afterWrite(object kube.Ref, do func()) {
	f.After(func(r fakeapi.Request) {
		if r.Object == object {
			do()
		}
	})
}

// afterBadImage calls do just after a change has given web the bad image.
func (f *fixture) afterBadImage(do func()) {
	f.afterWrite(web, func() {
		if f.hasBadImage() {
			do()
		}
	})
}

// whileConfirming has someone else do something between the plan and the user's yes.
func (f *fixture) whileConfirming(do func()) {
	f.onConfirm = func() string {
		do()
		return "by the test"
	}
}

// refuse has a webhook refuse the requests that match.
func (f *fixture) refuse(match func(fakeapi.Request) bool) {
	f.Before(func(r fakeapi.Request) error {
		if match(r) {
			return apierrors.NewForbidden(schema.GroupResource{}, r.Object.Name, errors.New("the webhook says no"))
		}
		return nil
	})
}

// try ships a kubectl command in the namespace shop. The words of the command have no spaces.
func (f *fixture) try(commandLine string) (report.Shipment, error) {
	f.t.Helper()
	var command kubectl.Invocation
	root := &cobra.Command{}
	root.AddCommand(kubectl.Commands("kubectl", func(_ *cobra.Command, line kubectl.Line) (err error) {
		line.Namespace = "shop"
		command, err = line.Load(f.ctx, strings.NewReader(f.stdin))
		return err
	})...)
	root.SetArgs(strings.Fields(commandLine))
	if err := root.Execute(); err != nil {
		f.t.Fatal(err)
	}
	return Ship(f.ctx, f.Options, command)
}

// ship ships a command, and checks that it ends in that state, with those texts in its reason or advice.
func (f *fixture) ship(commandLine string, state report.State, texts ...string) report.Shipment {
	f.t.Helper()
	record, err := f.try(commandLine)
	f.wantEnd(record, err, state, texts...)
	return record
}

// apply returns the command that applies those objects, which are written as for fakeapi.Server.Set.
func (f *fixture) apply(objects ...string) string {
	f.t.Helper()
	f.stdin = ""
	for _, text := range objects {
		data, err := yaml.Marshal(fakeapi.Parse(f.t, text))
		if err != nil {
			f.t.Fatal(err)
		}
		f.stdin += "---\n" + string(data)
	}
	return "apply --validate=false --openapi-patch=false -f -"
}

func (f *fixture) wantEnd(record report.Shipment, err error, state report.State, texts ...string) {
	f.t.Helper()
	ending := record.Reason + "\n" + record.Advice
	if err != nil || record.State != state {
		f.t.Fatalf("the change is %s, want %s, with the error %v:\n%s", record.State, state, err, ending)
	}
	for _, text := range texts {
		if !strings.Contains(ending, text) {
			f.t.Errorf("the ending lacks %q:\n%s", text, ending)
		}
	}
	if stored := f.stored(record.ID); stored.State != state {
		f.t.Errorf("the stored record is %s, want %s", stored.State, state)
	}
}

func (f *fixture) stored(id string) report.Shipment {
	f.t.Helper()
	record, err := f.Store.Get(id)
	if err != nil {
		f.t.Fatal(err)
	}
	return record
}

// wantWrites checks the writes since the last check. It counts several in a row to one object as one,
// since managedFields are written in a request of their own.
func (f *fixture) wantWrites(want ...string) {
	f.t.Helper()
	if got := slices.Compact(f.TakeWrites()); !slices.Equal(got, want) {
		f.t.Errorf("got the writes %q, want %q", got, want)
	}
}

// wantField checks a field, given with dots, as fakeapi.Server.Field returns it.
func (f *fixture) wantField(object kube.Ref, field, want string) {
	f.t.Helper()
	if got := f.Field(object, strings.Split(field, ".")...); got != want {
		f.t.Errorf("%s has %q at %s, want %q", object, got, field, want)
	}
}

func errorFinding(code report.Code, object kube.Ref) []report.Finding {
	return []report.Finding{{Code: code, Severity: report.Error, Object: object, Summary: "It is rehearsed."}}
}
