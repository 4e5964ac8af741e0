package twin

import (
	"errors"
	"strings"
	"testing"
)

func TestACrashNamesItsCause(t *testing.T) {
	const stack = "\n\ngoroutine 7 [running]:\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:1\n" +
		"k8s.io/kubernetes/pkg/controller.(*C).sync(0x1)\n"
	for _, c := range []struct {
		output, want string
		isBug        bool
	}{
		{`FATAL failed to commit tx {"error": "write etcd.db: disk quota exceeded"}`, "temporary directory", false},
		{"fatal error: runtime: out of memory" + stack, "ran out of memory. Give", false},
		{"fatal error: concurrent map writes" + stack, "(fatal error: concurrent map writes)", true},
		{"panic: swordfish" + stack, "(a panic in k8s.io/kubernetes/pkg/controller.(*C).sync)", true},
		{"a pod logged: no space left on device\n\npanic: swordfish" + stack, "a panic", true},
		{"", "crashed (exit status 2)", true},
	} {
		err := crashError(Options{Home: t.TempDir()}, errors.New("exit status 2"), c.output)
		_, isBug := errors.AsType[*InternalError](err)
		if isBug != c.isBug || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("got %q, want %q", err, c.want)
		}
	}
}
