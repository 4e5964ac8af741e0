// Package program runs the user's own program with a twin as its cluster. It
// makes reaching another cluster by mistake hard. It is no sandbox.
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
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/kubedry/kubedry/internal/capture"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin"
)

// tailSize is how much of a program's error output is kept to explain its failure.
const tailSize = 8 << 10

// Program is a command line that has been checked.
type Program struct {
	args []string
	// Namespace is the default of its kubeconfig.
	Namespace string
	Stdin     io.Reader
	// Output gets all that it prints, with credentials masked.
	Output io.Writer
	known  credential.Known
}

// connection matches the flags and assignments that choose a cluster, also inside a script that is given as an argument.
var connection = regexp.MustCompile(`(?:^|[\s;&|("'])(?:(--(?:kubeconfig|context|cluster|server|kube-context|kube-apiserver))(?:$|[\s="'])|(-s)[ =]?https?:|(KUBECONFIG|HELM_KUBE\w+)=)`)

// New refuses a program that cannot be found, or whose arguments would send it to another cluster.
func New(args []string) (*Program, error) {
	if m := connection.FindStringSubmatch(strings.Join(args, " ")); m != nil {
		return nil, fmt.Errorf("%s in the program's arguments could send it to a real cluster; to choose the cluster that is copied, put --context or --kubeconfig before the --", cmp.Or(m[1:]...))
	}
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, err
	}
	return &Program{args: args}, nil
}

var namespaceFlag = regexp.MustCompile(`(?:^|\s)(?:-n|--namespace)[\s=]+["']?([a-z0-9][a-z0-9-]*)`)

// Namespaces returns those that the arguments name as kubectl's and Helm's would.
func (p *Program) Namespaces() []string {
	var names []string
	for _, m := range namespaceFlag.FindAllStringSubmatch(strings.Join(p.args, " "), -1) {
		names = append(names, m[1])
	}
	return names
}

// elsewhere matches the variables by which clients find a cluster, or Helm a store, without a kubeconfig.
var elsewhere = regexp.MustCompile(`^(HELM_KUBE|HELM_DRIVER_SQL|KUBERNETES_(SERVICE|PORT|MASTER)|KUBE_(HOST|CONFIG|CTX|TOKEN|USER|PASSWORD|CLIENT|CLUSTER|INSECURE|PROXY|TLS))`)

// Hide has values masked in what the program prints from now on. It may be called while the program runs.
func (p *Program) Hide(values ...string) { p.known.Add(values...) }

// Run runs the program against a twin's API until it ends or ctx does.
func (p *Program) Run(ctx context.Context, api twin.Endpoint, dir string) (twin.ProgramExit, error) {
	config, err := api.Kubeconfig("kubedry", p.Namespace)
	if err != nil {
		return twin.ProgramExit{}, err
	}
	path, release, err := readOnlyFile(dir, config)
	if err != nil {
		return twin.ProgramExit{}, fmt.Errorf("making the kubeconfig: %w", err)
	}
	defer release()

	tail := &capture.Buffer{Limit: tailSize}
	output := &lockedWriter{next: p.Output}
	p.Hide(credential.DistinctiveIn(os.Environ())...)
	stdout, stderr := credential.NewWriter(output, &p.known), credential.NewWriter(io.MultiWriter(output, tail), &p.known)
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), elsewhere.MatchString), "KUBECONFIG="+path, "KUBECACHEDIR="+filepath.Join(dir, "cache"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.Stdin, stdout, stderr, time.Second
	// In a group of its own a script can be stopped whole, but cannot read a terminal.
	if in, ok := p.Stdin.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	err = cmp.Or(cmd.Run(), stdout.Flush(), stderr.Flush())
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return twin.ProgramExit{Status: failed.String(), Errors: tail.String()}, nil
	}
	if errors.Is(err, exec.ErrWaitDelay) { // it succeeded, and left something running
		err = nil
	}
	return twin.ProgramExit{}, err
}

type lockedWriter struct {
	mu   sync.Mutex
	next io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.next.Write(p)
}
