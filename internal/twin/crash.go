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

// Errors cross from the child as text, so these go by the system's messages.
var (
	noRoom   = regexp.MustCompile(`no space left on device|dis[ck] quota exceeded|file too large`)
	noMemory = regexp.MustCompile(`(?m)^(fatal error|runtime): .*(out of memory|cannot allocate memory|failed to reserve|failed to create new OS thread)`)
)

// lackOfRoom returns an error that says what to do if a message tells of a full disk, and otherwise nil.
func lackOfRoom(message string) error {
	cause := noRoom.FindString(message)
	if cause == "" {
		return nil
	}
	return fmt.Errorf("the twin cannot write to the temporary directory %s: %s. Free some space there, or set TMPDIR to a directory that has more", os.TempDir(), cause)
}

// lackOfMemory returns an error that says what to do if that is what a twin died of, and otherwise nil.
func lackOfMemory(ended error, stderr string) error {
	const advice = "Give the machine or the container more memory, or run fewer twins at once: one needs about 700 MiB, and 300 KiB for each pod"
	if noMemory.MatchString(stderr) {
		return errors.New("the twin crashed: it ran out of memory. " + advice)
	}
	if exit, ok := errors.AsType[*exec.ExitError](ended); ok {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
			return errors.New("the twin crashed: it was killed (SIGKILL), which is what the system does when memory runs out. " + advice)
		}
	}
	return nil
}

var (
	// runtimeFailure is a message of Go's own. That of any other panic may quote an object, and so a credential.
	runtimeFailure = regexp.MustCompile(`(?m)^(?:fatal error|panic: runtime error): .*`)
	// stackFrame is a function that is not of Go's own library.
	stackFrame = regexp.MustCompile(`(?m)^[\w-]+\.[\w.-]+/\S+\(`)
)

// crashReason says in a line what a twin died of, which is a bug.
func crashReason(ended error, stderr string) string {
	cause := fmt.Sprint(ended)
	_, trace, panicked := strings.Cut("\n"+stderr, "\npanic: ")
	if failure := runtimeFailure.FindString(stderr); failure != "" {
		cause = failure
	} else if panicked {
		cause = "a panic"
	}
	if frame := stackFrame.FindString(trace); frame != "" {
		cause += " in " + strings.TrimSuffix(frame, "(")
	}
	return "the twin crashed (" + cause + ")"
}

// lastWords returns what a twin that died wrote to say why, without the logs that came before.
func lastWords(stderr string) string {
	lines := strings.Split(stderr, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return strings.Join(lines[max(0, i-1):], "\n")
		}
	}
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
