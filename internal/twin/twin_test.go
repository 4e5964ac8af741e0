package twin

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kubedry/kubedry/internal/twin/registry"
)

// testOptions returns options for a fake twin, and has the test fail if that leaves a file behind.
func testOptions(t *testing.T) Options {
	home, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("files are left: %v", left)
		}
	})
	return Options{Home: home}
}

func TestATwinTakesJobsUntilItIsClosed(t *testing.T) {
	twin, err := Start(t.Context(), testOptions(t))
	if err != nil {
		t.Fatal(err)
	}
	defer twin.Close()
	if _, err := fakeJob.RunIn(twin, "refuse"); err == nil || err.Error() != "the input is bad" {
		t.Errorf("a job's own error came as %v", err)
	}
	pid, err := fakeJob.RunIn(twin, "tell the PID")
	if err != nil {
		t.Fatal(err)
	}
	twin.Close()
	if err := syscall.Kill(must(strconv.Atoi(pid)), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process is still there: %v", err)
	}
}

func TestAFailureIsExplained(t *testing.T) {
	for _, c := range []struct {
		version, job, want string
		// diagnostic is in the diagnostic file. It is empty if the failure is no bug.
		diagnostic string
	}{
		{version: "unstartable", want: "could not start, so there is no verdict", diagnostic: "could not start"},
		{job: "freeze", want: "clock froze, so there is no verdict", diagnostic: "sync.Mutex.Lock"},
		{job: "panic", want: "the twin crashed (a panic in ", diagnostic: "goroutine "},
		{job: "exit", want: "the twin gave no answer", diagnostic: "gave no answer"},
		{job: "be killed", want: "it was killed (SIGKILL)"},
		{job: "fill the disk", want: "Free some space there"},
	} {
		t.Run(c.version+c.job, func(t *testing.T) {
			options := testOptions(t)
			options.Version = c.version
			_, err := Run(t.Context(), options, fakeJob, c.job)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
			saved := ""
			if internal, ok := errors.AsType[*InternalError](err); ok {
				saved = string(must(os.ReadFile(internal.File)))
			}
			if (saved == "") != (c.diagnostic == "") || !strings.Contains(saved, c.diagnostic) {
				t.Errorf("the diagnostic file has %q, want %q", saved, c.diagnostic)
			}
			if strings.Contains(err.Error()+saved, "swordfish") {
				t.Errorf("a password shows in %v\n%s", err, saved)
			}
		})
	}
}

func TestAnInterruptIsNoCrash(t *testing.T) {
	interrupted := errors.New("interrupted")
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	options := testOptions(t)
	options.OnProgress = func(Progress) { interrupt(interrupted) }
	if _, err := Run(ctx, options, fakeJob, "hang"); !errors.Is(err, interrupted) {
		t.Errorf("got %v", err)
	}
}

func TestTheParentLooksImagesUp(t *testing.T) {
	options := testOptions(t)
	options.LookUp = func(_ context.Context, q registry.Query) registry.Image {
		return registry.Image{User: "user of " + q.Image}
	}
	if got, err := Run(t.Context(), options, fakeJob, "look up"); got != "true user of app" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// fakeProgram is a Program that calls run.
type fakeProgram struct {
	run    func(ctx context.Context, api Endpoint) (ProgramExit, error)
	hidden []string
}

func (p *fakeProgram) Run(ctx context.Context, api Endpoint, _ string) (ProgramExit, error) {
	return p.run(ctx, api)
}

func (p *fakeProgram) Hide(values ...string) { p.hidden = append(p.hidden, values...) }

func TestTheParentRunsTheProgram(t *testing.T) {
	program := &fakeProgram{run: func(_ context.Context, api Endpoint) (ProgramExit, error) {
		if !strings.HasPrefix(api.URL, "https://127.0.0.1:") || api.Token == "" || api.CA == nil {
			t.Errorf("the program got %+v", api)
		}
		return ProgramExit{Status: "exit status 3"}, nil
	}}
	options := testOptions(t)
	options.Program = program
	if got, err := Run(t.Context(), options, fakeJob, "run the program"); got != "exit status 3" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if !slices.Equal(program.hidden, []string{"not \xff UTF-8"}) {
		t.Errorf("the program hides %q", program.hidden)
	}
}

func TestAProgramThatCannotRunEndsTheTwin(t *testing.T) {
	notExecutable := errors.New("permission denied")
	options := testOptions(t)
	options.Program = &fakeProgram{run: func(context.Context, Endpoint) (ProgramExit, error) {
		return ProgramExit{}, notExecutable
	}}
	if _, err := Run(t.Context(), options, fakeJob, "run the program"); !errors.Is(err, notExecutable) {
		t.Errorf("got %v", err)
	}
}

func TestTheTwinLearnsHowAStoppedProgramEnded(t *testing.T) {
	options := testOptions(t)
	options.Program = &fakeProgram{run: func(ctx context.Context, _ Endpoint) (ProgramExit, error) {
		<-ctx.Done()
		return ProgramExit{Status: "signal: killed"}, nil
	}}
	if got, err := Run(t.Context(), options, fakeJob, "stop the program"); got != "signal: killed" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNoProgramOutlivesItsTwin(t *testing.T) {
	started, ended := make(chan struct{}), false
	options := testOptions(t)
	options.Program = &fakeProgram{run: func(ctx context.Context, _ Endpoint) (ProgramExit, error) {
		close(started)
		<-ctx.Done()
		ended = true
		return ProgramExit{}, ctx.Err()
	}}
	// The job ends only after this look-up, and so after the program's start.
	options.LookUp = func(context.Context, registry.Query) registry.Image {
		<-started
		return registry.Image{}
	}
	if _, err := Run(t.Context(), options, fakeJob, "leave the program running"); err != nil || !ended {
		t.Errorf("got %v, and the program has ended: %t", err, ended)
	}
}
