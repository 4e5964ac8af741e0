package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

func TestOnlyASnapshotMayBeLargerThanOtherInput(t *testing.T) {
	for _, c := range []struct {
		isSnapshot bool
		size       int64
		want       string
	}{
		{true, manifest.MaxInputSize + 1, "the snapshot is damaged"}, // it was read, and ends in zeros
		{true, maxSnapshotSize + 1, "128 MiB"},
		{false, manifest.MaxInputSize + 1, "128 MiB"},
	} {
		path := filepath.Join(t.TempDir(), "large")
		err := os.WriteFile(path, nil, 0o600)
		if err == nil && c.isSnapshot {
			err = new(snapshot.Snapshot).Save(path)
		}
		if err == nil {
			err = os.Truncate(path, c.size)
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: the error is %v", c, err)
		}
	}
}
