package twin

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

func TestFailureNamesItsCause(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	exited, killed := errors.New("exit status 2"), exec.Command("sh", "-c", "kill -KILL $$").Run()
	const stack = "\n\ngoroutine 7 [running]:\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:1\nk8s.io/kubernetes/pkg/controller.(*C).sync(0x1)\n"
	for _, c := range []struct {
		reason, stderr, want string
		ended                error
		isBug                bool
	}{
		{reason: "the twin could not start: write ca.crt: no space left on device", want: "no space left on device. Free some space there, or set TMPDIR"},
		{stderr: `FATAL failed to commit tx {"error": "write etcd.db: disk quota exceeded"}`, ended: exited, want: "temporary directory"},
		{ended: killed, want: "killed (SIGKILL), which is what the system does when memory runs out. Give"},
		{stderr: "fatal error: runtime: out of memory" + stack, ended: exited, want: "ran out of memory. Give"},
		{stderr: "fatal error: concurrent map writes" + stack, ended: exited, want: "(fatal error: concurrent map writes)", isBug: true},
		{stderr: "panic: swordfish" + stack, ended: exited, want: "(a panic in k8s.io/kubernetes/pkg/controller.(*C).sync)", isBug: true},
		{stderr: "a pod logged: no space left on device\n\npanic: swordfish" + stack, ended: exited, want: "a panic", isBug: true},
		{ended: exited, want: "crashed (exit status 2)", isBug: true},
	} {
		err := failure(Options{Home: t.TempDir()}, c.reason, c.ended, c.stderr)
		_, isBug := errors.AsType[*Fault](err)
		if isBug != c.isBug || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("got %q, want %q", err, c.want)
		}
	}
}
