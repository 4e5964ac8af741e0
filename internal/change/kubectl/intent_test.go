package kubectl

import (
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/change"
)

// parse reads a command line with kubectl's own flags, as the command line of kubedry does.
func parse(text string) (Line, error) {
	var line Line
	root := &cobra.Command{Use: "kubedry", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands("kubedry", func(_ *cobra.Command, typed Line) error {
		line = typed
		return nil
	})...)
	root.SetOut(io.Discard)
	root.SetArgs(strings.Fields(text))
	err := root.Execute()
	return line, err
}

func mustParse(t *testing.T, text string) Line {
	t.Helper()
	line, err := parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return line
}

func TestIntent(t *testing.T) {
	for text, want := range map[string]change.Intent{
		"apply -f a.yaml":                       {},
		"apply -f a.yaml --prune -l a=b":        {Removal: change.RemovalByPrune},
		"apply -f a.yaml --prune --prune=false": {},
		"replace --force -f a.yaml":             {Removal: change.RemovalAsMeans},
		"delete configmap a":                    {Removal: change.RemovalAsked, WaitsForDeletions: true},
		"drain node-a":                          {Removal: change.RemovalByDrain},
		"cordon node-a":                         {},
		"set image deployment/web app=b":        {},
	} {
		want.Command = strings.Fields(text)[0]
		want.Name = "kubectl " + want.Command
		if got := mustParse(t, text).Intent(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestDrainOptions(t *testing.T) {
	for text, want := range map[string]*change.Drain{
		"cordon a":       nil,
		"drain a node/b": {Nodes: []string{"a", "b"}, GracePeriodSeconds: -1},
		"drain -l zone=a --force --grace-period=0 --timeout=2m": {
			NodeSelector: "zone=a", Force: true, Timeout: 2 * time.Minute,
		},
	} {
		if got := mustParse(t, text).Drain(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestDeletesAll(t *testing.T) {
	for text, want := range map[string]bool{
		"delete pods --all":                     true,
		"delete pods --selector=":               true,
		"delete pods --field-selector=,":        true,
		"apply -f a.yaml --prune --all":         true,
		"drain --selector=":                     true,
		"delete pods a":                         false,
		"delete pods -l a=b --field-selector=,": false,
		"label pods --all a=b":                  false,
		"drain -l zone=a":                       false,
	} {
		if got := mustParse(t, text).DeletesAll(); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestWrites(t *testing.T) {
	for text, want := range map[string]string{
		"drain --selector=a --force --timeout=1m":         "cordon --selector=a",
		"apply -f a.yaml --force-conflicts":               "apply -f a.yaml",
		"apply -f a.yaml --force-conflicts --server-side": "apply -f a.yaml --force-conflicts --server-side",
	} {
		writes := Invocation{Line: mustParse(t, text)}.Writes()
		if got := writes.Line.Display(false); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestALineThatCannotBeRehearsedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"apply -f a.yaml --dry-run=server": "would rehearse nothing",
		"label pod a b=c --local":          "would rehearse nothing",
		"rollout status deployment/web":    "is not a change",
		"rollout resume-all":               "has no subcommand",
		"run a --image=b --stdin":          "terminal",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
