package twin

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
)

// Errors cross from the twin's process as text, so they are recognized by the messages of the system and of Go.
var (
	diskFull    = regexp.MustCompile(`no space left on device|dis[ck] quota exceeded|file too large`)
	outOfMemory = regexp.MustCompile(`(?m)^(fatal error|runtime): .*` +
		`(out of memory|cannot allocate memory|failed to reserve|failed to create new OS thread)`)
	// runtimeFailure matches a message of Go's own. Any other panic's message may quote an object, and so a credential.
	runtimeFailure = regexp.MustCompile(`(?m)^(?:fatal error|panic: runtime error): .*`)
	// stackFrame matches a function in a stack trace that is not in Go's own library.
	stackFrame = regexp.MustCompile(`(?m)^[\w-]+\.[\w.-]+/\S+\(`)
)

// crashError explains a twin that ended with exitErr and gave no answer. If the machine lacked memory or disk space,
// the error says what to do. Any other crash is a bug, and an *InternalError.
func crashError(o Options, exitErr error, output string) error {
	message := crashMessage(output)
	if err := outOfMemoryError(exitErr, message); err != nil {
		return err
	}
	if err := diskFullError(message); err != nil {
		return err
	}
	return newInternalError(crashReason(exitErr, message), o, output)
}

// crashMessage returns what a twin printed as it crashed, without the logs that came before.
func crashMessage(output string) string {
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return strings.Join(lines[max(0, i-1):], "\n")
		}
	}
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}

// diskFullError returns an error that says what to do if message tells of a full disk, and otherwise nil.
func diskFullError(message string) error {
	cause := diskFull.FindString(message)
	if cause == "" {
		return nil
	}
	const advice = "Free some space there, or set TMPDIR to a directory that has more"
	return fmt.Errorf("the twin cannot write to the temporary directory %s: %s. %s", os.TempDir(), cause, advice)
}

// outOfMemoryError returns an error that says what to do if a twin crashed for lack of memory, and otherwise nil.
func outOfMemoryError(exitErr error, message string) error {
	var cause string
	switch {
	case outOfMemory.MatchString(message):
		cause = "it ran out of memory"
	case wasKilled(exitErr):
		cause = "it was killed (SIGKILL), which is what the system does when memory runs out"
	default:
		return nil
	}
	const advice = "Give the machine or the container more memory, or run fewer twins at once"
	return fmt.Errorf("the twin crashed: %s. %s: one needs about %d MiB, and %d KiB for each pod",
		cause, advice, twinMemory>>20, podMemory>>10)
}

func wasKilled(exitErr error) bool {
	exit, ok := errors.AsType[*exec.ExitError](exitErr)
	if !ok {
		return false
	}
	status, ok := exit.Sys().(syscall.WaitStatus)
	return ok && status.Signal() == syscall.SIGKILL
}

// crashReason says in one line what a twin crashed of, and quotes nothing that could hold a credential.
func crashReason(exitErr error, message string) string {
	cause := fmt.Sprint(exitErr)
	_, trace, panicked := strings.Cut("\n"+message, "\npanic: ")
	if failure := runtimeFailure.FindString(message); failure != "" {
		cause = failure
	} else if panicked {
		cause = "a panic"
	}
	if frame := stackFrame.FindString(trace); frame != "" {
		cause += " in " + strings.TrimSuffix(frame, "(")
	}
	return "the twin crashed (" + cause + ")"
}
