package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// firstFormat has the files that format 1 stored of a drill with every kind of backup. They must never be changed.
var firstFormat = Runner{Home: "testdata/format-1"}

const drillNamespace = "{kind: Namespace, metadata: {name: kubedry-drill}}"

// secondFormat has those of format 2, with most roles, bindings and nodes left out. They must never be changed either.
var secondFormat = Runner{Home: "testdata/format-2"}

// readWhole fails if writing the file's content again would lose or change anything.
func readWhole[T document](t *testing.T, home Runner, name string) T {
	t.Helper()
	value, err := readFile[T](home.file(name))
	check(t, err)
	stored, err := os.ReadFile(home.file(name))
	check(t, err)
	again, err := json.Marshal(value)
	check(t, err)
	var want, got any
	check(t, json.Unmarshal(stored, &want))
	check(t, json.Unmarshal(again, &got))
	if diff := gocmp.Diff(want, got, gocmp.FilterPath(isGroupOfObject, gocmp.Ignore())); diff != "" {
		t.Fatalf("%s does not open whole:\n%s", name, diff)
	}
	return value
}

// isGroupOfObject matches the one field that reading adds.
func isGroupOfObject(path gocmp.Path) bool {
	var keys []string
	for _, step := range path {
		if index, ok := step.(gocmp.MapIndex); ok {
			keys = append(keys, index.Key().String())
		}
	}
	return strings.HasSuffix(strings.Join(keys, "."), ".object.group")
}

func TestFirstFormatOpens(t *testing.T) {
	scores := readWhole[Scores](t, firstFormat, scoresFile)
	if len(scores.Results) != 1 || scores.Results[0].Phase != GivenUp {
		t.Errorf("got %+v", scores)
	}
	s := session{storedDrill: readWhole[storedDrill](t, firstFormat, drillFile)}
	view, err := s.runningView()
	if err != nil || len(view.Symptoms) != 4 || len(view.Hints) != 1 {
		t.Errorf("got %+v and %v", view, err)
	}
	// Each stored fault is also a fault file of that format.
	for _, in := range s.Faults {
		file, _ := json.Marshal(in.Fault)
		if _, err := fault.Parse(file); err != nil {
			t.Errorf("%s: %v", in.Fault.Name, err)
		}
	}
}

func TestSecondFormatOpens(t *testing.T) {
	if scores := readWhole[Scores](t, secondFormat, scoresFile); scores.Results[0].Phase != Abandoned {
		t.Errorf("got %+v", scores)
	}
	s := session{storedDrill: readWhole[storedDrill](t, secondFormat, drillFile), runner: secondFormat}
	view, err := s.finalView(ending{phase: GivenUp})
	if err != nil || view.Diagnoses != 1 || len(view.Debrief) != 2 || len(view.Debrief[0].Diagnosis) != 2 {
		t.Errorf("got %+v and %v", view, err)
	}
	for _, guard := range s.Baseline.Safeguards {
		if lossFormats[guard.Aspect] == "" {
			t.Errorf("the aspect %q is not known", guard.Aspect)
		}
	}
}

func TestADrillOfTheFirstFormatCanBePassed(t *testing.T) {
	onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
		runner := p.start(t)
		s, err := runner.resume(t.Context())
		check(t, err)
		s.Format, s.Server, s.Baseline, s.Faults[0].FirstFailed = 1, "", nil, nil
		check(t, s.save(t.Context()))
		p.setImage(t, fault.DefaultImage)
		view, err := runner.Check(t.Context(), CheckOptions{Causes: []string{"missing-image"}})
		if err != nil || view.Phase != Passed || view.Score.Total != 100 {
			t.Errorf("got %+v and %v", view, err)
		}
	})
}

func TestObjectsOfTheFirstFormatGetTheirGroup(t *testing.T) {
	stored := readWhole[storedDrill](t, firstFormat, drillFile)
	binding := stored.Faults[0]
	if !binding.Targets()[0].Is(kube.KindRoleBinding) || !binding.Backups[0].Edit.Is(kube.KindRoleBinding) {
		t.Errorf("got the target %#v and the backup %#v", binding.Targets()[0].Object, binding.Backups[0].Edit.Object)
	}
	// Without its group a Deployment is an unknown kind, and passes as long as it exists.
	api := fakeapi.New(t, drillNamespace, "{kind: Deployment, metadata: {name: web, namespace: kubedry-drill}}")
	client, err := fault.NewClient(api.Config(), nil)
	check(t, err)
	err = client.Check(t.Context(), stored.Application, []fault.Check{{Test: "ready"}}).Err()
	wantError(t, err, "it has 0 of 3 pods available")
}

// notingEnvironment notes what is done to nodes. Its other methods must not be called.
type notingEnvironment struct {
	fault.Environment
	done []string
}

func (e *notingEnvironment) Shell(_ context.Context, node, _, _ string) (string, error) {
	e.done = append(e.done, "a script on "+node)
	return "", nil
}

func (e *notingEnvironment) Power(_ context.Context, node string, on bool) error {
	e.done = append(e.done, fmt.Sprintf("the power of %s is %t", node, on))
	return nil
}

func TestADrillOfTheFirstFormatCanBeRestored(t *testing.T) {
	stored := readWhole[storedDrill](t, firstFormat, drillFile)
	// This is the cluster as the faults left it: the RoleBinding is gone, and the Service has a wrong selector.
	api := fakeapi.New(t, drillNamespace,
		"{kind: Service, metadata: {name: web, namespace: kubedry-drill}, spec: {selector: {app: webs}}}")
	environment := &notingEnvironment{}
	client, err := fault.NewClient(api.Config(), environment)
	check(t, err)
	check(t, client.Restore(t.Context(), stored.Faults...))

	if api.Get(kube.KindRoleBinding.Named("kubedry-drill", "web")) == nil {
		t.Error("the RoleBinding is not back")
	}
	app := api.Field(kube.KindService.Named("kubedry-drill", "web"), "spec", "selector", "app")
	if app != "web" {
		t.Errorf("the Service selects the app %q", app)
	}
	want := []string{"the power of worker-3 is true", "a script on worker-1"}
	if !slices.Equal(environment.done, want) {
		t.Errorf("got %q, want %q", environment.done, want)
	}
}

func TestAnUnreadableDrillIsNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		`{"format": 3}`:                       "upgrade kubedry",
		`{"format": 1, "started": "hunter2"}`: "is damaged",
		`{"format": 1, "faults": [null]}`:     "is damaged",
		`{"id": "hunter2"}`:                   "is damaged",
		``:                                    "is damaged",
	} {
		_, err := decode[storedDrill]("file", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
