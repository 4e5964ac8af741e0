// Package statedir locks the directories in which kubedry keeps its state, and writes their files.
package statedir

import (
	"encoding/json"
	"errors"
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
