package twin

import (
	"os"
	"testing"
	"time"
)

func TestOnlyAbandonedDirectoriesAreRemoved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	old := func() *workDir {
		dir, err := newWorkDir()
		if err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(dir.path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	inUse, abandoned := old(), old()
	defer inUse.remove()
	_ = abandoned.lock.Close()
	removeAbandonedDirs()
	if _, err := os.Stat(inUse.path); err != nil {
		t.Error("a directory in use was removed")
	}
	if _, err := os.Stat(abandoned.path); err == nil {
		t.Error("an abandoned directory was left")
	}
}
