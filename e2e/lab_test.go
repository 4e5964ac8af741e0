package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubedry/kubedry/internal/lab"
)

// TestLab runs the stories in testdata/lab, among them the five experiments.
func TestLab(t *testing.T) { runScripts(t, "testdata/lab") }

// kubectlVariable names a kubectl binary for the scripts. Without it they get one that is built from k8s.io/kubectl.
const kubectlVariable = "KUBEDRY_TEST_KUBECTL"

func useStockKubectl(env *testscript.Env) error {
	stock := os.Getenv(kubectlVariable)
	if stock == "" {
		return nil
	}
	bin := filepath.Join(env.WorkDir, ".bin")
	env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
	return errors.Join(os.Mkdir(bin, 0o700), os.Symlink(stock, filepath.Join(bin, "kubectl")))
}

// secondKubectlVariable names a kubectl binary for TestSecondKubectl.
const secondKubectlVariable = "KUBEDRY_TEST_SECOND_KUBECTL"

// TestSecondKubectl gives another kubectl the stories that lean most on the client: discovery, apply, watches
// and streams.
func TestSecondKubectl(t *testing.T) {
	second := os.Getenv(secondKubectlVariable)
	if second == "" {
		t.Skip(secondKubectlVariable + " is not set")
	}
	bin, stories := t.TempDir(), t.TempDir()
	if _, err := exec.LookPath(second); err != nil { // or the stories would fall back on the first kubectl
		t.Fatal(err)
	}
	if err := os.Symlink(second, filepath.Join(bin, "kubectl")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"discovery.txtar", "experiment-2-change.txtar", "streams.txtar"} {
		story, err := os.ReadFile(filepath.Join("testdata/lab", name))
		if err != nil {
			t.Fatal(err)
		}
		writeFile(t, filepath.Join(stories, name), fmt.Sprintf("env PATH='%s'${:}$PATH\n%s", bin, story))
	}
	runScripts(t, stories)
}

// takeLabsDown ends the labs that a script has left running.
func takeLabsDown(home string) {
	for _, l := range lab.All(home) {
		_ = l.Down(context.Background())
	}
}

// up ARG... starts the default lab, and points KUBECONFIG at it.
func labUp(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("kubedry", append([]string{"lab", "up"}, args...)...))
	ts.Check(ts.Exec("kubedry", "lab", "kubeconfig", lab.DefaultName))
	ts.Setenv("KUBECONFIG", strings.TrimSpace(ts.ReadFile("stdout")))
}

// warp TIME is kubedry lab warp.
func warp(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("kubedry", "lab", "warp", args[0]))
}

// ssh NODE COMMAND... is kubedry lab ssh.
func ssh(ts *testscript.TestScript, fails bool, args []string) {
	if err := ts.Exec("kubedry", append([]string{"lab", "ssh", args[0], "--"}, args[1:]...)...); fails != (err != nil) {
		ts.Fatalf("unexpected outcome: %v", err)
	}
}

// until PATTERN PROGRAM ARG... runs a program again and again until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	wanted := regexp.MustCompile("(?m)" + args[0])
	matches := func(context.Context) (bool, error) {
		_ = ts.Exec(args[1], args[2:]...) // only its output counts
		return wanted.MatchString(ts.ReadFile("stdout") + ts.ReadFile("stderr")), nil
	}
	err := wait.PollUntilContextTimeout(context.Background(), 100*time.Millisecond, time.Minute, true, matches)
	if err != nil {
		ts.Fatalf("no output matched %s", args[0])
	}
}

// capture VARIABLE PATTERN sets a variable to the first group of a match in the last standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// forward POD PORT PATH gets a page through kubectl port-forward.
func forward(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("env", "PATH="+ts.Getenv("PATH"), "kubectl", "port-forward", args[0], ":"+args[1])
	for _, name := range []string{"HOME", "KUBECONFIG", "KUBECTL_PORT_FORWARD_WEBSOCKETS"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	output, err := cmd.StdoutPipe()
	ts.Check(errors.Join(err, cmd.Start()))
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var port int
	_, err = fmt.Fscanf(output, "Forwarding from 127.0.0.1:%d", &port)
	ts.Check(err)
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, args[2]))
	ts.Check(err)
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(errors.Join(err, response.Body.Close()))
}
