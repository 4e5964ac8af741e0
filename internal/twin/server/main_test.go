package server

import (
	"context"
	"embed"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/twin"
)

//go:embed testdata
var testdata embed.FS

// scenario runs inside a twin's process. A test asks for a scenario by name, and gets back the lines that it logged.
type scenario func(ctx context.Context, c *cluster, log logFunc) error

// logFunc adds a line to the result of a scenario.
type logFunc func(format string, args ...any)

var scenarios = map[string]scenario{}

// define registers a scenario, and returns the name by which a test asks for it.
func define(name string, s scenario) string {
	scenarios[name] = s
	return name
}

var scenarioJob = twin.Job[string, []string]{
	Name: "scenario",
	Do: func(ctx context.Context, c twin.Cluster, name string) ([]string, error) {
		lines := []string{}
		log := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
		err := scenarios[name](ctx, c.(*cluster), log)
		return lines, err
	},
}

func TestMain(m *testing.M) {
	if twin.IsChild() {
		Main(Work{Jobs: []twin.JobHandler{scenarioJob}})
	}
	os.Exit(m.Run())
}

// tryScenario plays a scenario in a new twin. It skips the test under -short.
func tryScenario(t *testing.T, name string, config twin.Config) ([]string, error) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a twin")
	}
	if config.Start.IsZero() {
		config.Start = time.Now()
	}
	return twin.Run(t.Context(), twin.Options{Config: config, Home: t.TempDir()}, scenarioJob, name)
}

// runScenario is tryScenario for a scenario that must succeed.
func runScenario(t *testing.T, name string, config twin.Config) []string {
	t.Helper()
	lines, err := tryScenario(t, name, config)
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// wantLines checks that each pattern matches one of the lines.
func wantLines(t *testing.T, lines []string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString) {
			t.Errorf("no line matches %q in:\n%s", pattern, strings.Join(lines, "\n"))
		}
	}
}

// named returns the metadata of an object that has only a name.
func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// createCustomResource creates an object of a kind that a file in testdata defines. The object is named "a".
func (c *cluster) createCustomResource(ctx context.Context, resource schema.GroupVersionResource, kind string) error {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	object.SetName("a")
	_, err := dynamic.NewForConfigOrDie(c.Config()).Resource(resource).Create(ctx, object, metav1.CreateOptions{})
	return err
}

// get returns the error of a GET request for a path of the API server.
func (c *cluster) get(ctx context.Context, path string) error {
	return c.client.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error()
}

// apply runs kubectl apply on a file in testdata.
func (c *cluster) apply(ctx context.Context, name string) error {
	data, err := testdata.ReadFile("testdata/" + name)
	if err != nil {
		return err
	}
	file, err := manifest.Decode(name, data)
	if err != nil {
		return err
	}
	run, err := kubectl.StartOnFiles("apply", []manifest.File{file}, nil, c)
	if err != nil {
		return err
	}
	if err := run.Wait(ctx); err != nil {
		return err
	}
	if failure := run.Record().Failure; failure != "" {
		return fmt.Errorf("applying %s: %s", name, failure)
	}
	return nil
}
