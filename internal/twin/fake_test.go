package twin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

func TestMain(m *testing.M) {
	if IsChild() {
		serveFakeTwin()
		return
	}
	os.Exit(m.Run())
}

// fakeJob does in a fake twin what its input names.
var fakeJob = Job[string, string]{Name: "fake"}

// fakeTwin is a twin's process with no cluster in it.
type fakeTwin struct {
	parent control.Client
	loaded LoadRequest
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serveFakeTwin() {
	f := &fakeTwin{parent: must(control.NewClient(must(control.Inherit(CallbackFD))))}
	mux := http.NewServeMux()
	LoadRoute.Handle(mux, func(_ context.Context, request LoadRequest, _ func(Progress)) (Nothing, error) {
		f.loaded = request
		if request.Config.Version == "unstartable" {
			return Nothing{}, &control.Error{Message: "the twin could not start", Internal: true}
		}
		return Nothing{}, nil
	})
	control.Route[string, string](JobRoute(fakeJob.Name)).Handle(mux, f.do)
	control.Serve(must(control.Inherit(ControlFD)), mux)
}

func (f *fakeTwin) do(ctx context.Context, what string, report func(Progress)) (string, error) {
	switch what {
	case "tell the PID":
		return fmt.Sprint(os.Getpid()), nil
	case "refuse":
		return "", errors.New("the input is bad")
	case "fill the disk":
		return "", &control.Error{Message: "write etcd.db: no space left on device", Internal: true}
	case "freeze":
		fmt.Fprintln(os.Stderr, "goroutine 7 [sync.Mutex.Lock]: password=swordfish")
		return "", &control.Error{Message: "the twin's clock froze", Internal: true}
	case "panic":
		go panic("password=swordfish")
	case "be killed":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "exit":
		syscall.Exit(0)
	case "hang":
		report(Progress{Phase: "hanging"})
	case "look up":
		image, err := LookUpImageRoute.Call(ctx, f.parent, registry.Query{Image: "app"}, nil)
		return fmt.Sprint(f.loaded.LookUpImages, " ", image.User), err
	case "run the program":
		_, maskErr := MaskValuesRoute.Call(ctx, f.parent, [][]byte{[]byte("not \xff UTF-8")}, nil)
		exit, err := RunProgramRoute.Call(ctx, f.parent, Nothing{}, nil)
		return exit.Status, errors.Join(maskErr, err)
	case "stop the program":
		go StopProgramRoute.Call(ctx, f.parent, Nothing{}, nil) //nolint:errcheck // the program's exit tells
		exit, err := RunProgramRoute.Call(ctx, f.parent, Nothing{}, nil)
		return exit.Status, err
	case "leave the program running":
		go RunProgramRoute.Call(context.Background(), f.parent, Nothing{}, nil) //nolint:errcheck // it never ends
		_, err := LookUpImageRoute.Call(ctx, f.parent, registry.Query{}, nil)
		return "", err
	}
	select {}
}
