package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestLockKeepsOthersOutUntilItIsClosed(t *testing.T) {
	dir := t.TempDir()
	held, err := Lock(dir, syscall.LOCK_EX)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(dir, syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		t.Errorf("a second lock gives %v", err)
	}
	if err := held.Close(); err != nil {
		t.Fatal(err)
	}
	again, err := Lock(dir, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		t.Fatal(err)
	}
	_ = again.Close()
}

func TestWriteJSONLeavesOnePrivateFile(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "state.json")
	for _, value := range []string{"a long first value", "second"} {
		if err := WriteJSON(name, value); err != nil {
			t.Fatal(err)
		}
	}
	if err := WriteJSON(name, func() {}); err == nil {
		t.Error("a function was written as JSON")
	}
	if got, err := ReadJSON[string](name); err != nil || got != "second" {
		t.Errorf("got %q, %v", got, err)
	}
	entries, _ := os.ReadDir(dir)
	info, err := os.Stat(name)
	if err != nil || len(entries) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("got the files %v, with %v and %v", entries, info, err)
	}
}

func TestReadJSONTellsAMissingFileFromADamagedOne(t *testing.T) {
	name := filepath.Join(t.TempDir(), "state.json")
	if _, err := ReadJSON[int](name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	if err := Write(name, []byte("{")); err != nil {
		t.Fatal(err)
	}
	_, err := ReadJSON[int](name)
	if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), name) {
		t.Errorf("a damaged file gives %v", err)
	}
}
