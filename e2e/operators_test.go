package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// TestOperators runs the stories in testdata/operators, in which ./testoperator runs for real.
func TestOperators(t *testing.T) {
	if err := checkSandbox(); err != nil && !testing.Short() {
		tellWhoRunsTheTests("Skipping the tests that run an operator in a sandbox: " + err.Error())
	}
	runScripts(t, "testdata/operators")
}

// checkSandbox returns why no sandbox can be made here, or nil.
var checkSandbox = sync.OnceValue(func() error { return sandbox.Check(context.Background()) })

// tellWhoRunsTheTests writes a line to the standard error of "go test", which hides all that passing tests print.
// It leaves a regular file alone, since "go test" would write over the line there.
func tellWhoRunsTheTests(line string) {
	path := "/dev/tty"
	if runtime.GOOS == "linux" {
		path = fmt.Sprintf("/proc/%d/fd/2", os.Getppid())
	}
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		return
	}
	if file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		fmt.Fprintln(file, line)
		_ = file.Close()
	}
}

// need-sandbox skips the script, with the reason, where no sandbox can be made.
func needSandbox(ts *testscript.TestScript, _ bool, _ []string) {
	if err := checkSandbox(); err != nil {
		ts.Value(skipKey{}).(func(...any))(err)
	}
}

// skipKey is the key of the value that skips a script.
type skipKey struct{}

// free-ports VARIABLE... sets each variable to a port of loopback that is free.
func freePorts(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		defer listener.Close() //nolint:errcheck // nothing has connected
		ts.Setenv(name, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
}

// interrupt INT|KILL ARG... runs kubedry until the operator's program has started, and sends kubedry that signal.
// It wants every process below kubedry to end.
func interrupt(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("kubedry", args[1:]...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "KUBECONFIG", "KUBEDRY_HOME", "KUBEDRY_OFFLINE"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	var below []procfs.Proc
	await := func(what string, done func() bool) {
		condition := func(context.Context) (bool, error) { return done(), nil }
		err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, time.Minute, true, condition)
		if err != nil {
			_ = cmd.Process.Kill()
			ts.Fatalf("still waiting until %s, among %v", what, below)
		}
	}
	await("the operator runs", func() bool {
		below = descendantsOf(cmd.Process.Pid)
		return slices.ContainsFunc(below, isOperator)
	})
	ts.Check(cmd.Process.Signal(map[string]os.Signal{"INT": syscall.SIGINT, "KILL": syscall.SIGKILL}[args[0]]))
	_ = cmd.Wait() // it has been interrupted
	await("no process is left", func() bool {
		below = slices.DeleteFunc(below, func(p procfs.Proc) bool {
			stat, err := p.Stat()
			return err != nil || stat.State == "Z"
		})
		return len(below) == 0
	})
}

func descendantsOf(pid int) []procfs.Proc {
	all, _ := procfs.AllProcs() // with none, the caller waits in vain
	var found []procfs.Proc
	for parents := []int{pid}; len(parents) > 0; parents = parents[1:] {
		for _, p := range all {
			if stat, err := p.Stat(); err == nil && stat.PPID == parents[0] {
				found, parents = append(found, p), append(parents, p.PID)
			}
		}
	}
	return found
}

func isOperator(p procfs.Proc) bool {
	words, _ := p.CmdLine() // one that has ended has none
	return len(words) > 0 && (words[0] == "/manager" || strings.HasSuffix(words[0], "/cache-operator"))
}
