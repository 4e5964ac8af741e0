// Package history keeps the records of shipped changes, each in a directory of its own.
// A process holds a lock on that directory while it ships or undoes the change.
package history

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// These are the names in a change's directory.
const (
	recordFile = "record.json"
	undoFile   = "undo.jsonl"
	scratchDir = "scratch"
)

const (
	lockAttempts   = 10
	lockRetryDelay = 20 * time.Millisecond
)

// Store holds the records in kubedry's home directory.
type Store struct{ dir string }

// At returns the store in a home directory of kubedry. It creates nothing.
func At(home string) Store { return Store{filepath.Join(home, "changes")} }

// Entry is a locked record. Only this process may write it, until the entry is closed or the process ends.
type Entry struct {
	report.Shipment
	dir *os.File
}

// Begin gives s an ID, and stores it as unfinished.
func (store Store) Begin(s report.Shipment) (*Entry, error) {
	id := make([]byte, 4)
	_, _ = rand.Read(id) // it never fails
	s.ID = hex.EncodeToString(id)
	s.State = report.Unfinished
	s.Started = time.Now().UTC()
	locked, err := store.createLocked(s.ID)
	if err != nil {
		return nil, cannotRecord(err)
	}
	e := &Entry{Shipment: s, dir: locked}
	if err := e.Save(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (store Store) createLocked(id string) (*os.File, error) {
	if err := os.MkdirAll(store.dir, 0o700); err != nil {
		return nil, err
	}
	dir := filepath.Join(store.dir, id)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	return statedir.Lock(dir, syscall.LOCK_EX)
}

func cannotRecord(err error) error { return fmt.Errorf("the change cannot be recorded: %w", err) }

// lock takes a change's lock. It fails if another process is shipping or undoing that change.
func (store Store) lock(id string) (*os.File, error) {
	// A process that only reads the record holds the lock for a moment, so it is worth trying again.
	for range lockAttempts {
		locked, err := statedir.Lock(filepath.Join(store.dir, id), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return locked, err
		}
		time.Sleep(lockRetryDelay)
	}
	return nil, fmt.Errorf(
		"change %s is being shipped or undone by another process; wait for that, or interrupt it", id)
}

// Open locks and reads the record of a change that has ended, in whatever way. id may be the start of an ID.
func (store Store) Open(id string) (*Entry, error) {
	id, err := store.resolve(id)
	if err != nil {
		return nil, err
	}
	locked, err := store.lock(id)
	if err != nil {
		return nil, err
	}
	e := &Entry{dir: locked}
	e.Shipment, err = store.read(id)
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Save writes the record, whole or not at all, with its credentials masked.
func (e *Entry) Save() error {
	var data bytes.Buffer
	if err := render.WriteJSON(&data, credential.MaskFields(e.Complete(), credential.MaskText)); err != nil {
		return err
	}
	file := filepath.Join(e.dir.Name(), recordFile)
	if err := statedir.Write(file, data.Bytes()); err != nil {
		return cannotRecord(err)
	}
	if err := e.dir.Sync(); err != nil {
		return cannotRecord(err)
	}
	return nil
}

// UndoFile returns the path of the file that keeps what an undo needs, the values of Secrets included.
func (e *Entry) UndoFile() string { return filepath.Join(e.dir.Name(), undoFile) }

// Scratch returns a private directory for temporary files. Close removes it.
func (e *Entry) Scratch() (string, error) {
	dir := filepath.Join(e.dir.Name(), scratchDir)
	return dir, os.MkdirAll(dir, 0o700)
}

// Close removes the scratch directory, and releases the lock.
func (e *Entry) Close() {
	_ = os.RemoveAll(filepath.Join(e.dir.Name(), scratchDir))
	_ = e.dir.Close()
}

// ids returns the IDs of all records. It skips a directory whose process ended before it wrote a record.
func (store Store) ids() ([]string, error) {
	entries, err := os.ReadDir(store.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		_, err := os.Stat(filepath.Join(store.dir, entry.Name(), recordFile))
		if entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// resolve returns the one ID that starts with prefix.
func (store Store) resolve(prefix string) (string, error) {
	ids, err := store.ids()
	if err != nil {
		return "", err
	}
	ids = kube.Filter(ids, func(id string) bool { return prefix != "" && strings.HasPrefix(id, prefix) })
	switch {
	case len(ids) == 0:
		return "", fmt.Errorf("there is no change %q in %s; kubedry history lists them", prefix, store.dir)
	case len(ids) > 1:
		return "", fmt.Errorf("%q could be any of the changes %s", prefix, textfmt.Some(ids, 5))
	}
	return ids[0], nil
}

// read decodes a record, and masks its credentials.
// In a record of the first release, objects have no API group. They are shown, and saved again, as they are.
func (store Store) read(id string) (report.Shipment, error) {
	var s report.Shipment
	file := filepath.Join(store.dir, id, recordFile)
	data, err := os.ReadFile(file)
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(data, &s)
	switch {
	case s.Format > report.ShipmentFormat:
		return s, statedir.TooNew(file, s.Format, report.ShipmentFormat)
	case err != nil:
		return s, fmt.Errorf("%s is damaged: %w", file, err)
	case s.Format < 1 || s.ID != id || s.State == "":
		return s, fmt.Errorf("%s is not the record of change %s", file, id)
	}
	return credential.MaskFields(s, maskStored), nil
}

// unnamedValue matches a variable's value at the very start of a hunk of a diff. The variable's name is
// not in the hunk, so nothing says whether the value is a credential.
var unnamedValue = regexp.MustCompile(`(?m)^(@@ .* @@\n +value: ).+`)

// maskStored masks a text of a record. The first release stored credentials outside Secrets as they were.
func maskStored(text string) string {
	return unnamedValue.ReplaceAllString(credential.MaskText(text), "${1}"+credential.Mask)
}

// Get returns a record as it is now, even while its change is running. id may be the start of an ID.
func (store Store) Get(id string) (report.Shipment, error) {
	id, err := store.resolve(id)
	if err != nil {
		return report.Shipment{}, err
	}
	return store.peek(id)
}

// peek reads a record without waiting for its lock. It tells a running change from one whose process has died.
func (store Store) peek(id string) (report.Shipment, error) {
	locked, lockErr := statedir.Lock(filepath.Join(store.dir, id), syscall.LOCK_SH|syscall.LOCK_NB)
	if lockErr == nil {
		defer locked.Close() //nolint:errcheck // it was only locked
	}
	s, err := store.read(id)
	if s.State != report.Unfinished {
		return s, err
	}
	switch {
	case errors.Is(lockErr, syscall.EWOULDBLOCK):
		s.State = report.Running
	case s.Reason == "" && len(s.Chain) > 0:
		s.Reason = fmt.Sprintf("Its process ended during the step %q.", s.Chain[len(s.Chain)-1].Step)
		s.Advice = "Take back whatever it wrote with: kubedry undo " + s.ID
	}
	return s, err
}

// All returns the records, oldest first. Those that cannot be read are left out, and named in the error.
func (store Store) All() ([]report.Shipment, error) {
	ids, err := store.ids()
	all := []report.Shipment{}
	for _, id := range ids {
		s, readErr := store.peek(id)
		if readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b report.Shipment) int { return a.Started.Compare(b.Started) })
	return all, err
}
