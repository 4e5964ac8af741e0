package drill

import (
	"context"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// These tests run drills on a fake "real" cluster. Drills in a lab need the control plane, and are in e2e.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want %q", err, want)
	}
}

// practiceCluster is a cluster with one node, on which a Deployment is available unless its image is missing.
type practiceCluster struct {
	api       *fakeapi.Server
	catalogue fault.Catalogue
	// before has the objects that the cluster had before any drill.
	before map[kube.Ref]*unstructured.Unstructured
	// startsNoPods is set if the cluster has stopped replacing pods.
	startsNoPods bool
}

var webPod = kube.KindPod.Named(Namespace, "web")

// replacePod sees to it that the Deployment web has one ready pod.
func (p *practiceCluster) replacePod(fakeapi.Request) {
	hasDeployment := p.api.Get(kube.KindDeployment.Named(Namespace, "web")) != nil
	if hasDeployment && p.api.Get(webPod) == nil && !p.startsNoPods {
		p.api.Replace(`{kind: Pod, metadata: {name: web, namespace: kubedry-drill, labels: {app: web}},
			status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}`)
	}
}

// setImage gives web an image, and has it rolled out.
func (p *practiceCluster) setImage(t *testing.T, image string) {
	t.Helper()
	patch := `{"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "` + image + `"}]}}}}`
	deployments := kubernetes.NewForConfigOrDie(p.api.Config()).AppsV1().Deployments(Namespace)
	_, err := deployments.Patch(t.Context(), "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	check(t, err)
}

// onPracticeCluster runs a test on a virtual clock.
func onPracticeCluster(t *testing.T, test func(*testing.T, *practiceCluster)) {
	catalogue, err := fault.Load(t.Context())
	check(t, err)
	synctest.Test(t, func(t *testing.T) {
		api := fakeapi.New(t,
			"{apiVersion: v1, kind: Node, metadata: {name: a}, status: {conditions: [{type: Ready, status: 'True'}]}}")
		api.Admit(rollOut)
		p := &practiceCluster{api: api, catalogue: catalogue, before: api.Objects()}
		api.After(p.replacePod)
		test(t, p)
	})
}

func rollOut(_ fakeapi.Request, o *unstructured.Unstructured) error {
	if o.GetKind() != "Deployment" {
		return nil
	}
	text, err := o.MarshalJSON()
	available := int64(3)
	if strings.Contains(string(text), "-unpushed") {
		available = 0
	}
	o.Object["status"] = map[string]any{
		"readyReplicas": available,
		"replicas":      int64(3), "updatedReplicas": int64(3), "availableReplicas": available,
	}
	return err
}

// newMachine returns a runner with a home of its own, whose user names the practice cluster.
func (p *practiceCluster) newMachine(t *testing.T) Runner {
	return Runner{
		Home:       t.TempDir(),
		Context:    "practice",
		Connect:    func(string) (*rest.Config, error) { return p.api.Config(), nil },
		OnProgress: func(string) {},
	}
}

// options returns those for a drill of the named faults, to which the user agrees.
func (p *practiceCluster) options(t *testing.T, names ...string) StartOptions {
	options := StartOptions{
		Catalogue: p.catalogue,
		Stack:     1,
		Rand:      rand.New(rand.NewPCG(1, 0)),
		Image:     fault.DefaultImage,
		Confirm:   func(string) error { return nil },
	}
	for _, name := range names {
		f, err := p.catalogue.Named(name)
		check(t, err)
		options.Faults = append(options.Faults, f)
	}
	return options
}

// start starts the drill missing-image. It returns a runner for the later commands, which need not name the cluster.
func (p *practiceCluster) start(t *testing.T) Runner {
	t.Helper()
	runner := p.newMachine(t)
	view, err := runner.Start(t.Context(), p.options(t, "missing-image"))
	check(t, err)
	if text := view.String(); !strings.Contains(text, "rollout of web") || strings.Contains(text, "image") {
		t.Fatalf("the start does not show just the symptom:\n%s", text)
	}
	runner.Context = ""
	return runner
}

func (p *practiceCluster) wantUntouched(t *testing.T) {
	t.Helper()
	if diff := gocmp.Diff(p.before, p.api.Objects()); diff != "" {
		t.Errorf("the cluster is not as it was (-before +after):\n%s", diff)
	}
}

func TestADrillFromStartToScore(t *testing.T) {
	onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
		ctx, runner := t.Context(), p.start(t)
		answer := CheckOptions{Causes: []string{"missing-image"}, Catalogue: p.catalogue, Wait: new(time.Duration)}

		view, err := runner.Check(ctx, answer)
		check(t, err)
		if text := view.String(); text != "NOT FIXED\n  - A rollout of web does not finish.\n" {
			t.Errorf("before the fault is found, check says:\n%s", text)
		}
		p.setImage(t, "other-unpushed")
		view, err = runner.Check(ctx, answer)
		check(t, err)
		if text := view.String(); !strings.Contains(text, "0 of 3 pods") {
			t.Errorf("after a wrong fix, check says:\n%s", text)
		}
		view, err = runner.Hint(ctx)
		check(t, err)
		if view.Hint == nil || view.Checks != 2 {
			t.Errorf("hint gives %+v", view)
		}

		time.Sleep(10 * time.Minute)
		p.setImage(t, fault.DefaultImage)
		view, err = runner.Hint(ctx)
		check(t, err)
		if view.Hint != nil {
			t.Errorf("a fault that is fixed has the hint %+v", view.Hint)
		}
		_, err = runner.Check(ctx, CheckOptions{Causes: []string{"mising-image"}, Catalogue: p.catalogue})
		wantError(t, err, "Near it: missing-image")
		view, err = runner.Check(ctx, answer)
		check(t, err)
		want := Score{Total: 85, Fix: 50, Time: 10, Cause: 30, Hints: -5}
		if view.Phase != Passed || *view.Score != want {
			t.Errorf("got %s with %+v, want %+v", view.Phase, view.Score, want)
		}

		p.wantUntouched(t)
		scores, err := runner.Scores(ctx)
		check(t, err)
		if text := scores.String(); !strings.Contains(text, "1 fault fixed in 1 drill. The mean score is 85.") {
			t.Errorf("the scores are:\n%s", text)
		}
		_, err = runner.Status(ctx)
		wantError(t, err, "no drill is running")
	})
}

func TestAnotherMachineCanRestoreButNotStart(t *testing.T) {
	onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
		first, second := p.start(t), p.newMachine(t)
		_, err := first.Start(t.Context(), p.options(t, "missing-image"))
		wantError(t, err, "a drill is running already")
		_, err = second.Start(t.Context(), p.options(t, "missing-image"))
		wantError(t, err, "a drill is running on that cluster already")

		view, err := second.Restore(t.Context())
		check(t, err)
		if view.Phase != GivenUp || view.Score.Total != 0 || len(view.Failing) > 0 {
			t.Errorf("got %+v", view)
		}
		p.wantUntouched(t)
		_, err = first.Status(t.Context())
		wantError(t, err, "no longer on the cluster")
	})
}

func TestAStartThatFailsLeavesNothing(t *testing.T) {
	tests := map[string]struct {
		fault string
		// prepare may call interrupt to cancel the start.
		prepare func(p *practiceCluster, options *StartOptions, interrupt func())
	}{
		"for a lab only":   {fault: "node-down"},
		"shows no symptom": {fault: "sysctl-storm"},
		"fails the checks": {fault: "service-selector"},
		"not confirmed": {"missing-image", func(_ *practiceCluster, options *StartOptions, _ func()) {
			options.Confirm = func(string) error { return errors.New("not confirmed") }
		}},
		"is not a drill's": {"missing-image", func(p *practiceCluster, _ *StartOptions, _ func()) {
			p.api.Replace(drillNamespace)
			p.before = p.api.Objects()
		}},
		"context canceled": {"missing-image", func(p *practiceCluster, _ *StartOptions, cancel func()) {
			p.api.Admit(func(r fakeapi.Request, o *unstructured.Unstructured) error {
				if r.Verb == "update" && hasBackup(o) {
					cancel()
				}
				return rollOut(r, o)
			})
		}},
	}
	for want, test := range tests {
		t.Run(want, func(t *testing.T) {
			onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				runner, options := p.newMachine(t), p.options(t, test.fault)
				if test.prepare != nil {
					test.prepare(p, &options, interrupt)
				}
				_, err := runner.Start(ctx, options)
				wantError(t, err, want)
				p.wantUntouched(t)
				if _, err := os.Stat(runner.file(drillFile)); err == nil {
					t.Error("the drill's file is left")
				}
			})
		})
	}
}

// hasBackup reports whether an object is the drill's Secret, with a backup in it.
func hasBackup(o *unstructured.Unstructured) bool {
	encoded := kube.StringField(o, "data", drillFile)
	data, _ := base64.StdEncoding.DecodeString(encoded)
	return strings.Contains(string(data), `"backups"`)
}

func TestAnInterruptedHintCostsNothing(t *testing.T) {
	onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
		s, err := p.start(t).resume(t.Context())
		check(t, err)
		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt()
		if hint, err := s.nextHint(interrupted); hint != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("got %+v, %v", hint, err)
		}
	})
}

func TestRandomFaultsSuitTheClusterAndDifferInArea(t *testing.T) {
	catalogue, err := fault.Load(t.Context())
	check(t, err)
	workload, err := catalogue.Named("missing-image")
	check(t, err)
	s := session{storedDrill: storedDrill{Context: "practice", Faults: []*fault.Injection{{Fault: workload}}}}
	var allowed []string
	for _, f := range catalogue {
		if s.canAdd(f) {
			allowed = append(allowed, f.Name)
		}
	}
	for name, want := range map[string]bool{"cni-config-moved": true, "sysctl-storm": false, "ip-forward-off": false} {
		if slices.Contains(allowed, name) != want {
			t.Errorf("%s may be added: %v, want %v", name, !want, want)
		}
	}
}

func TestOneCommandRunsAtATime(t *testing.T) {
	runner := Runner{Home: t.TempDir()}
	lock, err := runner.lock()
	check(t, err)
	_, err = runner.Status(t.Context())
	wantError(t, err, "another drill command is running")
	check(t, lock.Close())
	_, err = runner.Status(t.Context())
	wantError(t, err, "no drill is running")
}
