package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// Reach is what the API does not offer.
type Environment interface {
	// Shell runs a script on a node, in a directory if one is given, and returns its output.
	Shell(ctx context.Context, node, directory, script string) (string, error)
	// Exec runs a script in a pod's first container. If that fails, the error is what it printed.
	Exec(ctx context.Context, pod *corev1.Pod, script string) error
	// Power switches a node's machine on or off. One that is so already stays as it is.
	Power(ctx context.Context, node string, on bool) error
	// Wait lets cluster time pass.
	Wait(ctx context.Context, d time.Duration) error
}

// InDirectory returns a script that runs another in a directory, if one is given.
func InDirectory(directory, script string) string {
	if directory == "" {
		return script
	}
	return "cd " + textfmt.ShellWord(directory) + " || exit\n" + script
}

// Outcome makes an error of a script that has failed, from the last line of its output.
func ScriptResult(output string, status int, err error) (string, error) {
	if err == nil && status != 0 {
		last := strings.TrimSpace(output)
		err = errors.New(cmp.Or(last[strings.LastIndex(last, "\n")+1:], fmt.Sprintf("its script exits with %d", status)))
	}
	return output, err
}
