package server

import (
	"context"
	"embed"
	"fmt"
	"os"
	"testing"
	"time"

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

func runScenario(t *testing.T, name string, config twin.Config) []string {
	t.Helper()
	lines, err := tryScenario(t, name, config)
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// apply is kubectl apply of a file in testdata.
func (c *cluster) apply(name string) error {
	data, err := testdata.ReadFile("testdata/" + name)
	if err != nil {
		return err
	}
	file, err := manifest.Decode(name, data)
	if err != nil {
		return err
	}
	invocation, err := kubectl.Apply([]manifest.File{file})
	if err != nil {
		return err
	}
	run, err := kubectl.Start(invocation, c.Config(), c.Dir())
	if err != nil {
		return err
	}
	if <-run.Done(); run.Record().Failure != "" {
		return fmt.Errorf("applying %s: %s", name, run.Record().Failure)
	}
	return nil
}
