package gitops

import (
	"errors"
	"fmt"
)

// UnavailableError says that kubedry cannot render something, although the real tool may well be able to.
// Any other error in rendering is a mistake in the repository.
type UnavailableError struct {
	Reason string
	// MayReadAnyFile is set if the real tool may use files of this repository that kubedry cannot name.
	MayReadAnyFile bool
}

func (e *UnavailableError) Error() string { return e.Reason }

// Unavailable returns an UnavailableError for what is outside the repository and out of reach.
func Unavailable(format string, args ...any) error {
	return &UnavailableError{Reason: fmt.Sprintf(format, args...)}
}

// Unsupported returns an UnavailableError for a way of rendering that kubedry does not have.
func Unsupported(format string, args ...any) error {
	return &UnavailableError{Reason: fmt.Sprintf(format, args...), MayReadAnyFile: true}
}

// IsUnavailable reports whether err is, or wraps, an UnavailableError.
func IsUnavailable(err error) bool {
	_, is := errors.AsType[*UnavailableError](err)
	return is
}
