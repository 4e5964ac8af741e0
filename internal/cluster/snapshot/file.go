package snapshot

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/renameio/v2"

	"github.com/kubedry/kubedry/internal/report"
)

// Format is the version of the file format that this release writes.
// Format 1 differs only in that it has credentials where format 2 has their placeholders.
const Format = 2

// header is the first fields of a snapshot file, which say what it is.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Format     int    `json:"format"`
}

// file is the JSON document in a snapshot file.
type file struct {
	header
	Snapshot
}

var currentHeader = header{report.APIVersion, "Snapshot", Format}

// IsCompressed reports whether a file's content is gzip, as a snapshot is and a manifest is not.
func IsCompressed(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// CheckDestination refuses a path that Save could not write, or where it would destroy something other
// than an earlier snapshot. An empty file, as mktemp leaves one, may be replaced.
func CheckDestination(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil // there is nothing to destroy, and writing will report any other problem
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s exists and is not a regular file", path)
	case info.Size() == 0:
		return nil
	}
	existing, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s exists, and cannot be read to see whether it is a snapshot: %w", path, err)
	}
	defer existing.Close() //nolint:errcheck // read only
	if !HasHeader(existing) {
		return fmt.Errorf("%s exists and is not a snapshot, so it is left as it is; "+
			"name another file, or remove it first", path)
	}
	return nil
}

// HasHeader reports whether a file starts as every file that Save writes does. The rest of it may be damaged.
func HasHeader(packed io.Reader) bool {
	want := fmt.Sprintf(`{"apiVersion":%q,"kind":%q`, currentHeader.APIVersion, currentHeader.Kind)
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return false
	}
	found, _ := io.ReadAll(io.LimitReader(unpacked, int64(len(want))))
	return string(found) == want
}

// Save writes s to path with mode 0600, and with placeholders for the credentials outside Secrets.
// The file appears whole or not at all.
func (s *Snapshot) Save(path string) error {
	if err := CheckDestination(path); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer pending.Cleanup()           //nolint:errcheck // there is nothing left to remove after a success
	packed := gzip.NewWriter(pending) // the faster writer of klauspost/compress makes files a tenth larger
	content := file{currentHeader, s.withoutCredentials()}
	// Unlike encoding/json, this writes the text as it goes, and does not hold all of it first.
	if err := jsonv2.MarshalWrite(packed, content, jsonv1.DefaultOptionsV1()); err != nil {
		return err
	}
	if _, err := io.WriteString(packed, "\n"); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
