//go:build !linux

package program

import (
	"errors"
	"os"
	"path/filepath"
)

// readOnlyFile returns the path of a read-only file with data, in a read-only directory below dir.
func readOnlyFile(dir string, data []byte) (path string, release func(), err error) {
	if dir, err = os.MkdirTemp(dir, "kubeconfig"); err != nil {
		return "", nil, err
	}
	path = filepath.Join(dir, "config")
	return path, func() { _ = os.Chmod(dir, 0o700) }, errors.Join(os.WriteFile(path, data, 0o400), os.Chmod(dir, 0o500))
}
