package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
)

// Format is the version of the file format that this release writes.
const Format = 1

// limit is how large a snapshot may be once it is unpacked.
const limit = 4 << 30

type envelope struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Format     int    `json:"format"`
}

type file struct {
	envelope
	Snapshot
}

var current = envelope{report.APIVersion, "Snapshot", Format}

// IsFile reports whether data, a file's content, is compressed as a snapshot is and a manifest is not.
func IsFile(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// CheckDestination refuses a path whose directory is missing, or that is a directory or a device.
func CheckDestination(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is not a regular file", path)
	}
	return nil
}

// Save writes s to path with mode 0600. The file appears whole or not at all.
func (s *Snapshot) Save(path string) error {
	if err := CheckDestination(path); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // there is nothing left to remove after a success
	packed := gzip.NewWriter(pending)
	if err := errors.Join(json.NewEncoder(packed).Encode(file{current, *s}), packed.Close()); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// Parse reads the content of a snapshot file.
func Parse(packed []byte) (*Snapshot, error) {
	data, err := unpack(packed)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the snapshot is truncated; copy it again or take a new one")
	case err != nil:
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	case len(data) > limit:
		return nil, fmt.Errorf("the snapshot unpacks to more than %d GiB", limit>>30)
	}
	// A file that is valid JSON is read to its end, whatever does not fit.
	var found file
	err = json.Unmarshal(data, &found)
	s := &found.Snapshot
	switch {
	case found.Kind != current.Kind || found.Format < 1:
		return nil, errors.New("it is compressed and is not a kubedry snapshot; if it holds manifests, unpack it first")
	case found.Format > Format:
		return nil, statedir.TooNew("the snapshot", found.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	if s.Taken.IsZero() || len(s.Lists) == 0 {
		return nil, errors.New("the snapshot is damaged: it has no time or no objects")
	}
	return s, nil
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, limit+1))
}
