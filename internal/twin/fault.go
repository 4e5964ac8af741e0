package twin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kubedry/kubedry/internal/credential"
)

// Fault is a failure of the twin itself. It says nothing about the change.
type Fault struct {
	Reason string
	// File is the diagnostic file, unless saving it failed with saveErr.
	File          string
	saveErr       error
	realTime, lab bool
}

func (f *Fault) Error() string {
	message := f.Reason + ", so there is no verdict.\n"
	if f.lab {
		message = f.Reason + ".\n"
	}
	if f.saveErr != nil {
		message += fmt.Sprintf("The diagnostic file could not be saved: %v", f.saveErr)
	} else {
		message += "Please report it with the diagnostic file " + f.File
	}
	if !f.realTime {
		message += "\nWith --real-time the twin runs on the wall clock, which is slow and cannot freeze."
	}
	return message
}

func newFault(reason string, o Options, stderr string) *Fault {
	f := &Fault{Reason: reason, realTime: o.RealTime, lab: o.Lab}
	text := fmt.Appendf(nil, "%s\n%s, %s %s/%s\n\n%s", reason, time.Now().UTC().Format(time.RFC3339), runtime.Version(), runtime.GOOS, runtime.GOARCH, credential.MaskText(stderr))
	f.File, f.saveErr = saveDiagnostic(filepath.Join(o.Home, "diagnostics"), text)
	return f
}

func saveDiagnostic(dir string, text []byte) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "twin-*.txt")
	if err != nil {
		return "", err
	}
	_, err = file.Write(text)
	return file.Name(), errors.Join(err, file.Close())
}

// tailSize holds the stacks of all a twin's goroutines.
const tailSize = 16 << 20
