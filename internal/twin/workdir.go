package twin

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/statedir"
)

const workDirPrefix = "kubedry-twin-"

// workDir is a twin's private directory. Parent and child each remove it as they
// end. In case both are killed, it is locked while in use, and each new twin
// sweeps away the ones that are not.
type workDir struct {
	path string
	lock *os.File
}

func newWorkDir() (*workDir, error) {
	sweep()
	path, err := os.MkdirTemp("", workDirPrefix)
	if err != nil {
		return nil, fmt.Errorf("making the twin's directory: %w", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	// Where locks do not work, neither does the sweep, which is safe.
	dir, _ := statedir.Lock(path, syscall.LOCK_EX|syscall.LOCK_NB)
	return &workDir{path, dir}, nil
}

func (d *workDir) remove() {
	_ = os.RemoveAll(d.path) // the next sweep tries again
	_ = d.lock.Close()
}

func sweep() {
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), workDirPrefix+"*"))
	for _, path := range paths {
		// A new one may not have been locked yet.
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir, err := statedir.Lock(path, syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			_ = os.RemoveAll(path)
		}
		_ = dir.Close()
	}
}
