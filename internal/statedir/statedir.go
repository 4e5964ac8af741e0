// Package statedir locks the directories in which kubedry keeps its state, and reads and writes their files.
package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Lock takes a directory, in one of flock's modes, until the file is closed or the process ends.
func Lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Write makes a file that only its owner can read, whole or not at all.
func Write(name string, data []byte) error {
	return renameio.WriteFile(name, data, 0o600, renameio.WithTempDir(filepath.Dir(name)))
}

// WriteJSON is Write for a value.
func WriteJSON[T any](name string, value T) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return Write(name, data)
}

// ReadJSON is the reverse. Its error may quote the file.
func ReadJSON[T any](name string) (value T, err error) {
	data, err := os.ReadFile(name)
	if err == nil {
		if err = json.Unmarshal(data, &value); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}
	return value, err
}

// TooNew is the error for what a later release has stored.
func TooNew(what string, format, known int) error {
	return fmt.Errorf("%s has format %d, which is newer than this kubedry reads (%d); upgrade kubedry", what, format, known)
}
