package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	readmeExample = regexp.MustCompile("(?s)go run ./cmd/kubedry ([^#]*)#.*?```text\n(.*?)```")
	// byChance matches what differs from run to run: a pod's name, the nodes that were picked, and counts and times.
	byChance = regexp.MustCompile(`Pod proxy-\S+|worker-\d(, worker-\d)*|\d+ in \d+s, or [\d,]+|Played \d+s`)
)

// TestReadme runs the README's first command, which must print the whole report that follows it.
func TestReadme(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	example := readmeExample.FindStringSubmatch(string(readme))
	if example == nil {
		t.Fatal("the README has no go run command with a report after it")
	}
	cmd := exec.Command("kubedry", strings.Fields(example[1])...)
	cmd.Dir = ".."
	cmd.Env = append(os.Environ(), "KUBEDRY_OFFLINE=1", "KUBEDRY_HOME="+t.TempDir())
	printed, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("got %v, want exit status 1", err)
	}
	words := func(report string) []string { return strings.Fields(byChance.ReplaceAllString(report, "*")) }
	if diff := cmp.Diff(words(example[2]), words(string(printed))); diff != "" {
		t.Errorf("the report differs (-README +printed):\n%s", diff)
	}
}
