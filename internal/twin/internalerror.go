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

// InternalError is a failure of the twin itself: it could not start, it crashed, or its clock froze.
// It says nothing about the change that was rehearsed.
type InternalError struct {
	Reason string
	// File is the path of the diagnostic file, unless saving that failed with saveErr.
	File    string
	saveErr error
	// realTime and lab are the twin's Config.RealTime and Config.Lab.
	realTime, lab bool
}

func (e *InternalError) Error() string {
	message := e.Reason + ", so there is no verdict.\n"
	if e.lab {
		message = e.Reason + ".\n"
	}
	if e.saveErr != nil {
		message += fmt.Sprintf("The diagnostic file could not be saved: %v", e.saveErr)
	} else {
		message += "Please report it with the diagnostic file " + e.File
	}
	if !e.realTime {
		message += "\nWith --real-time the twin runs on the wall clock, which is slow and cannot freeze."
	}
	return message
}

// newInternalError saves what the twin printed in a diagnostic file, with credentials masked.
func newInternalError(reason string, o Options, output string) *InternalError {
	now := time.Now().UTC().Format(time.RFC3339)
	platform := fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	text := fmt.Appendf(nil, "%s\n%s, %s\n\n%s", reason, now, platform, credential.MaskText(output))
	e := &InternalError{Reason: reason, realTime: o.RealTime, lab: o.Lab}
	e.File, e.saveErr = saveDiagnostic(filepath.Join(o.Home, "diagnostics"), text)
	return e
}

// saveDiagnostic writes text to a new file in dir, and returns the file's path.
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
