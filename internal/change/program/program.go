// Package program runs the user's own program, such as Helm or a script, with a twin as its cluster.
//
// The Program runs in the user's process (program.go), and its requests are recorded in the twin's (change.go).
// It can also run through a proxy in the user's process (proxy.go), which is how ship runs Helm.
// The package makes it hard for the program to reach another cluster by mistake, but it is not a sandbox.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin"
)

// tailSize is how much of a program's error output is kept to explain its failure.
const tailSize = 8 << 10

// Program is a command line that has been checked.
type Program struct {
	args []string
	// Namespace is the default namespace in the program's kubeconfig.
	Namespace string
	Stdin     io.Reader
	// Output gets all that the program prints, with credentials masked.
	Output io.Writer
	// Variables has further environment variables, each as NAME=value.
	Variables []string
	// Known has the values that are masked in the output. It may be replaced before the first run.
	Known *credential.Known

	// MayRunAgain has each run get the input that the earlier ones have read, unless that is a terminal.
	MayRunAgain bool

	input replayedInput
}

// connectionArgument matches the flags and assignments that choose a cluster, also inside a script that is given as
// an argument. Exactly one of its groups matches, and has the name of the flag or the variable.
var connectionArgument = regexp.MustCompile(`(?:^|[\s;&|("'])(?:` +
	`(--(?:kubeconfig|context|cluster|server|kube-context|kube-apiserver))(?:$|[\s="'])|` +
	`(-s)[ =]?https?:|` +
	`(KUBECONFIG|HELM_KUBE\w+)=)`)

var (
	sqlStoreArgument = regexp.MustCompile(`\bHELM_DRIVER=["']?sql\b`)
	helmWord         = regexp.MustCompile(`(^|[\s/;&|("'])helm(file)?\s`)
)

// noSQLStore takes the place of HELM_DRIVER=sql for a script. Helm refuses it, and quotes it as an unknown driver.
// With only its connection string cleared, Helm would connect to the database of the PG* variables, or to localhost.
const noSQLStore = "HELM_DRIVER=sql, which cannot be used under kubedry"

func usesSQLStore() bool { return os.Getenv("HELM_DRIVER") == "sql" }

// New checks a command line. It refuses a program that cannot be found, or whose arguments choose a cluster.
// It also refuses Helm if that keeps its releases outside the cluster.
func New(args []string) (*Program, error) {
	line := strings.Join(args, " ")
	if match := connectionArgument.FindStringSubmatch(line); match != nil {
		return nil, fmt.Errorf("%s in the program's arguments could send it to a real cluster; "+
			"to choose the cluster that is copied, put --context or --kubeconfig before the --", cmp.Or(match[1:]...))
	}
	if sqlStoreArgument.MatchString(line) || usesSQLStore() && helmWord.MatchString(line) {
		return nil, errors.New("HELM_DRIVER=sql keeps Helm's releases in a database, which kubedry neither copies " +
			"nor lets a program reach; to rehearse the chart as a first install, set HELM_DRIVER=secret")
	}
	return Find(args)
}

// Find is New for a command line that the caller has checked. It refuses only a program that cannot be found.
func Find(args []string) (*Program, error) {
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, err
	}
	return &Program{args: args, Known: &credential.Known{}}, nil
}

var namespaceFlag = regexp.MustCompile(`(?:^|\s)(?:-n|--namespace)[\s=]+["']?([a-z0-9][a-z0-9-]*)`)

// Namespaces returns the namespaces that the arguments name with -n or --namespace, as kubectl and Helm take them.
func (p *Program) Namespaces() []string {
	var names []string
	for _, m := range namespaceFlag.FindAllStringSubmatch(strings.Join(p.args, " "), -1) {
		names = append(names, m[1])
	}
	return names
}

// connectionVariable matches the environment variables by which a client finds a cluster without a kubeconfig,
// or by which Helm finds a database for its releases.
var connectionVariable = regexp.MustCompile(`^(HELM_KUBE|HELM_DRIVER_SQL|KUBERNETES_(SERVICE|PORT|MASTER)|` +
	`KUBE_(HOST|CONFIG|CTX|TOKEN|USER|PASSWORD|CLIENT|CLUSTER|INSECURE|PROXY|TLS))`)

// Hide masks values in what the program prints from now on. It may be called while the program runs.
func (p *Program) Hide(values ...string) { p.Known.Add(values...) }

// Run runs the program against a twin's API until it ends or ctx does. dir is a private directory for its files.
// A program that fails is no error: the ProgramExit then has its status and the end of its error output.
func (p *Program) Run(ctx context.Context, api twin.Endpoint, dir string) (twin.ProgramExit, error) {
	config, err := api.Kubeconfig("kubedry", p.Namespace)
	if err != nil {
		return twin.ProgramExit{}, err
	}
	kubeconfig, release, err := ReadOnlyFile(dir, config)
	if err != nil {
		return twin.ProgramExit{}, fmt.Errorf("making the kubeconfig: %w", err)
	}
	defer release()

	p.Hide(credential.DistinctiveIn(os.Environ())...)
	output := &lockedWriter{next: p.Output}
	errorTail := &credential.Tail{Limit: tailSize}
	stdout := credential.NewWriter(output, p.Known)
	stderr := credential.NewWriter(io.MultiWriter(output, errorTail), p.Known)

	cmd := p.command(ctx, kubeconfig, filepath.Join(dir, "cache"))
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	runtime.LockOSThread() // see endWithParent
	err = cmd.Run()
	runtime.UnlockOSThread()
	flushErr := errors.Join(stdout.Flush(), stderr.Flush())
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return twin.ProgramExit{Status: failed.String(), Errors: errorTail.String()}, nil
	}
	// ErrWaitDelay means that the program succeeded, and left a process behind that keeps its output open.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return twin.ProgramExit{}, err
	}
	return twin.ProgramExit{}, flushErr
}

// command returns the program's command, with an environment in which kubeconfig is the only way to a cluster.
func (p *Program) command(ctx context.Context, kubeconfig, cacheDir string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), connectionVariable.MatchString)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+cacheDir)
	if usesSQLStore() {
		cmd.Env = append(cmd.Env, noSQLStore)
	}
	cmd.Env = append(cmd.Env, p.Variables...)
	cmd.Stdin = p.Stdin
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	endWithParent(cmd.SysProcAttr)
	// In a process group of its own, a script can be stopped with all its children. But it cannot read a terminal.
	if !isTerminal(p.Stdin) {
		if p.MayRunAgain && p.Stdin != nil {
			cmd.Stdin = p.input.from(p.Stdin)
		}
		cmd.SysProcAttr.Setpgid = true
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	return cmd
}

func isTerminal(input io.Reader) bool {
	file, ok := input.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
