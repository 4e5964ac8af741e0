package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// Environment is what a fault needs beyond the Kubernetes API: the nodes' machines, the pods' shells, and the clock.
type Environment interface {
	// Shell runs a script on a node, in a directory if one is given, and returns its output.
	Shell(ctx context.Context, node, directory, script string) (string, error)
	// Exec runs a script in a pod's first container. If that fails, the error is what it printed.
	Exec(ctx context.Context, pod *corev1.Pod, script string) error
	// Power switches a node's machine on or off. It does nothing if the machine is already in that state.
	Power(ctx context.Context, node string, on bool) error
	// Wait lets cluster time pass.
	Wait(ctx context.Context, d time.Duration) error
}

// InDirectory makes a script run in a directory. With an empty directory it returns the script as it is.
func InDirectory(directory, script string) string {
	if directory == "" {
		return script
	}
	return "cd " + textfmt.ShellWord(directory) + " || exit\n" + script
}

// ScriptResult turns a script's exit status into an error, unless that status is zero.
// The error's text is the last line of the output.
func ScriptResult(output string, status int, err error) (string, error) {
	if err != nil || status == 0 {
		return output, err
	}
	trimmed := strings.TrimSpace(output)
	if trimmed == "" {
		return output, fmt.Errorf("its script exits with %d", status)
	}
	lastLine := trimmed[strings.LastIndex(trimmed, "\n")+1:]
	return output, errors.New(lastLine)
}
