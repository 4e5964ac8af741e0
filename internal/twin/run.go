package twin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/kubedry/kubedry/internal/capture"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin/bridge"
	"github.com/kubedry/kubedry/internal/twin/registry"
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
	// LookUp asks an image's registry. It is nil if none may be asked.
	LookUp func(context.Context, registry.Query) registry.Image
	// Program, if set, is run when the job admits it, and stopped when the job ends.
	Program Program
	// Entrance is a lab's, which Run closes. OnOpen is called once that can be used.
	Entrance *bridge.Entrance
	OnOpen   func()
}

// Run starts a twin, has it do job, and returns the result. When it returns,
// for whatever reason, the process and its files are gone. If the twin itself
// failed, the error is a *Fault.
func Run[Input, Result any](ctx context.Context, o Options, job Job[Input, Result], input Input) (result Result, err error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	dir, err := newWorkDir()
	if err != nil {
		return result, cmp.Or(lackOfRoom(err.Error()), err)
	}
	defer dir.remove()

	ctx, stop := context.WithCancelCause(ctx)
	board := &switchboard{Options: o, dir: dir.path, fail: stop}
	defer board.calls.Wait()
	defer stop(nil)

	request := Request[Input]{Config: o.Config, Dir: dir.path, JobName: job.Name, Job: input, Online: o.LookUp != nil}
	stderr := &capture.Buffer{Limit: tailSize}
	child := exec.CommandContext(ctx, self, childArgument)
	child.Args[0], child.Stderr = os.Args[0], stderr
	if o.Verbosity > 0 {
		log := credential.NewWriter(o.Log, new(credential.Known)) // upstream logs some objects whole
		defer log.Flush()                                         //nolint:errcheck // a log that cannot be written loses nothing else
		child.Stderr = io.MultiWriter(stderr, log)
	}
	// Cluster times are in UTC wherever the user is, and no proxy lies between a twin's parts.
	child.Env = append(os.Environ(), "TMPDIR="+dir.path, "TZ=UTC", "NO_PROXY=*", "no_proxy=*")
	// In a group of its own it survives a signal to ours for long enough to clean up.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if o.Program != nil {
		if board.Entrance, err = bridge.Listen(0); err != nil {
			return result, fmt.Errorf("opening a port for the program: %w", err)
		}
	}
	entrance := cmp.Or(board.Entrance, &bridge.Entrance{})
	defer entrance.Close()
	if board.Entrance != nil {
		request.Entrance, request.Sockets, child.ExtraFiles = &entrance.Keys, len(entrance.Sockets), entrance.Sockets
	}
	stdin, err := child.StdinPipe()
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
	entrance.Close() // or the port would take connections while the child has it shut
	board.child = json.NewEncoder(stdin)
	_ = request.write(stdin) // if this fails the child has died, and reading its answer says so
	last := await[Result](ctx, output, board)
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
		return result, cmp.Or(lackOfRoom(last.Error), errors.New(last.Error))
	}
	return result, failure(o, last.Fault, ended, stderr.String())
}

// failure is the error of a twin that gave a reason for failing, or died without one. What the machine lacked is no Fault.
func failure(o Options, reason string, ended error, stderr string) error {
	lack := lackOfRoom(reason)
	if reason == "" {
		words := lastWords(stderr)
		lack, reason = cmp.Or(lackOfMemory(ended, words), lackOfRoom(words)), crashReason(ended, words)
	}
	if lack != nil {
		return lack
	}
	return newFault(reason, o, stderr)
}

// await returns the child's last word, which is empty if it died without one.
func await[Result any](ctx context.Context, output io.Reader, board *switchboard) Message[Result] {
	for decoder := json.NewDecoder(output); ; {
		var m Message[Result]
		if err := decoder.Decode(&m); err != nil {
			_, _ = io.Copy(io.Discard, output)
			return Message[Result]{}
		}
		switch {
		case m.Call != nil:
			board.answer(ctx, *m.Call)
		case m.Progress == nil:
			return m
		case board.OnProgress != nil:
			board.OnProgress(*m.Progress)
		}
	}
}
