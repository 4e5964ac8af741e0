package twin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Options is how to run a twin.
type Options struct {
	Config
	// Home is where a diagnostic file goes if the twin fails.
	Home string
	// Log gets upstream's logs, if Verbosity asks for them.
	Log io.Writer
	// OnProgress may be nil.
	OnProgress func(Progress)
}

// Run starts a twin, has it do job, and returns the result. When it returns,
// for whatever reason, the process and its files are gone. If the twin itself
// failed, the error is a *Fault.
func Run[Job, Result any](ctx context.Context, o Options, job Job) (result Result, err error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	dir, err := newWorkDir()
	if err != nil {
		return result, err
	}
	defer dir.remove()

	stderr := &tail{}
	child := exec.CommandContext(ctx, self, ChildArgument)
	child.Args[0], child.Stderr = os.Args[0], stderr
	if o.Verbosity > 0 {
		child.Stderr = io.MultiWriter(stderr, o.Log)
	}
	// Cluster times are in UTC wherever the user is, and no proxy lies between a twin's parts.
	child.Env = append(os.Environ(), "TMPDIR="+dir.path, "TZ=UTC", "NO_PROXY=*", "no_proxy=*")
	// In a group of its own it survives a signal to ours for long enough to clean up.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := child.StdinPipe()
	if err != nil {
		return result, err
	}
	output, err := child.StdoutPipe()
	if err != nil {
		return result, err
	}
	if err := child.Start(); err != nil {
		return result, fmt.Errorf("starting the twin: %w", err)
	}
	// If this fails the child has died, and reading its answer says so.
	_ = json.NewEncoder(input).Encode(Request[Job]{Config: o.Config, Dir: dir.path, Job: job})
	last := await[Result](output, o.OnProgress)
	if last.Result != nil {
		_ = child.Process.Kill()
	}
	ended := child.Wait()

	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case last.Result != nil:
		return *last.Result, nil
	case last.Error != "":
		return result, errors.New(last.Error)
	case last.Fault == "":
		last.Fault = fmt.Sprintf("the twin crashed (%v)", ended)
	}
	return result, newFault(last.Fault, o, stderr.bytes())
}

// await returns the child's last word, which is empty if it died without one.
func await[Result any](output io.Reader, onProgress func(Progress)) Message[Result] {
	for decoder := json.NewDecoder(output); ; {
		var m Message[Result]
		if err := decoder.Decode(&m); err != nil {
			_, _ = io.Copy(io.Discard, output)
			return Message[Result]{}
		}
		if m.Progress == nil {
			return m
		}
		if onProgress != nil {
			onProgress(*m.Progress)
		}
	}
}
