//go:build !linux

package program

import (
	"os"
	"path/filepath"
)

// ReadOnlyFile returns the path of a read-only file that holds data, in a read-only directory below dir.
func ReadOnlyFile(dir string, data []byte) (path string, release func(), err error) {
	dir, err = os.MkdirTemp(dir, "read-only")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(dir, "file")
	if err := os.WriteFile(path, data, 0o400); err != nil {
		return "", nil, err
	}
	if err := os.Chmod(dir, 0o500); err != nil {
		return "", nil, err
	}
	return path, func() { _ = os.Chmod(dir, 0o700) }, nil
}
