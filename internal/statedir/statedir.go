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

// Lock locks a directory until the returned file is closed or the process ends.
// mode is that of flock(2), such as syscall.LOCK_EX|syscall.LOCK_NB.
func Lock(dir string, mode int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), mode); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Write creates or replaces a file atomically. Only the owner can read a file that it creates.
func Write(name string, data []byte) error {
	return renameio.WriteFile(name, data, 0o600, renameio.WithTempDir(filepath.Dir(name)))
}

// WriteJSON writes a value as JSON, in the way of Write.
func WriteJSON[T any](name string, value T) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return Write(name, data)
}

// ReadJSON reads a file that WriteJSON wrote. Its error may quote the file's content.
func ReadJSON[T any](name string) (T, error) {
	var value T
	data, err := os.ReadFile(name)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

// TooNew returns the error for a document that a later release has stored. newest is the last format that this
// release reads.
func TooNew(what string, format, newest int) error {
	return fmt.Errorf("%s has format %d, which is newer than this kubedry reads (%d); upgrade kubedry",
		what, format, newest)
}
