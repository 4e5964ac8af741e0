package fault

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// fakeEnvironment has a clock that only counts, and one temporary directory for the files of all nodes.
type fakeEnvironment struct {
	directory  string
	waited     time.Duration
	poweredOff sets.Set[string]
	// failingPods has the names of the pods in which every script fails.
	failingPods sets.Set[string]
}

func (e *fakeEnvironment) Shell(ctx context.Context, _, _, script string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", InDirectory(e.directory, script))
	output, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return ScriptResult(string(output), exit.ExitCode(), nil)
	}
	return string(output), err
}

func (e *fakeEnvironment) Exec(_ context.Context, pod *corev1.Pod, _ string) error {
	if e.failingPods.Has(pod.Name) {
		return errors.New("timed out")
	}
	return nil
}

func (e *fakeEnvironment) Power(_ context.Context, node string, on bool) error {
	if on {
		e.poweredOff.Delete(node)
	} else {
		e.poweredOff.Insert(node)
	}
	return nil
}

func (e *fakeEnvironment) Wait(ctx context.Context, d time.Duration) error {
	e.waited += d
	return ctx.Err()
}

// testCluster is the cluster of testdata/cluster.yaml.
type testCluster struct {
	*Client
	api         *fakeapi.Server
	environment *fakeEnvironment
}

func newTestCluster(t *testing.T) testCluster {
	t.Helper()
	objects, err := os.ReadFile("testdata/cluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	api := fakeapi.New(t, strings.Split(string(objects), "\n---\n")...)
	environment := &fakeEnvironment{directory: t.TempDir(), poweredOff: sets.New[string]()}
	client, err := NewClient(api.Config(), environment)
	if err != nil {
		t.Fatal(err)
	}
	return testCluster{Client: client, api: api, environment: environment}
}

var loadBuiltIn = sync.OnceValues(func() (Catalogue, error) { return Load(context.Background()) })

func builtInFault(t *testing.T, name string) Fault {
	t.Helper()
	catalogue, err := loadBuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	f, err := catalogue.Named(name)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// findAsInDrill finds the objects of a built-in fault among those with the label part-of=drill.
func (c testCluster) findAsInDrill(t *testing.T, name string, seed uint64) *Injection {
	t.Helper()
	c.Application = labels.Set{"part-of": "drill"}
	in, err := c.Find(t.Context(), builtInFault(t, name), Selection{}, rand.New(rand.NewPCG(seed, 0)))
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func TestRetryCountsTheWaitsWithinATry(t *testing.T) {
	const outer, inner = time.Minute, 15 * time.Second
	clock, never := &fakeEnvironment{}, errors.New("never")
	c := &Client{Environment: clock}
	err := c.Retry(t.Context(), outer, func() error {
		return c.Retry(t.Context(), inner, func() error { return never })
	})
	if !errors.Is(err, never) || clock.waited < outer || clock.waited > outer+inner {
		t.Errorf("got %v after %s", err, clock.waited)
	}
}

func TestScriptResultIsTheLastLineOfAFailure(t *testing.T) {
	for want, output := range map[string]string{"last": "first\nlast\n\n", "its script exits with 3": " \n"} {
		if _, err := ScriptResult(output, 3, nil); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", output, err, want)
		}
	}
}
