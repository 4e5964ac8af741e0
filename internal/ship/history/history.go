// Package history keeps the records of shipped changes, each in a directory of its own.
package history

import (
	"bytes"
	"cmp"
	cryptorand "crypto/rand"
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
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	recordFile = "record.json"
	undoFile   = "undo.jsonl"
	scratchDir = "scratch"
)

// Store is the records below a home.
type Store struct{ dir string }

// At returns the store of a home.
func At(home string) Store { return Store{filepath.Join(home, "changes")} }

// Entry is a record that this process alone may write, until it closes it or ends.
type Entry struct {
	report.Shipment
	dir *os.File
}

// Begin gives s an ID, and stores it as unfinished.
func (store Store) Begin(s report.Shipment) (*Entry, error) {
	id := make([]byte, 4)
	_, _ = cryptorand.Read(id) // it never fails
	s.ID, s.State, s.Started = hex.EncodeToString(id), report.Unfinished, time.Now().UTC()
	dir := filepath.Join(store.dir, s.ID)
	if err := cmp.Or(os.MkdirAll(store.dir, 0o700), os.Mkdir(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("the change cannot be recorded: %w", err)
	}
	locked, err := statedir.Lock(dir, syscall.LOCK_EX)
	if err != nil {
		return nil, fmt.Errorf("the change cannot be recorded: %w", err)
	}
	e := &Entry{s, locked}
	if err := e.Save(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Open takes the record of a change that has ended, in whatever way.
func (store Store) Open(id string) (*Entry, error) {
	id, err := store.resolve(id)
	if err != nil {
		return nil, err
	}
	var locked *os.File
	for range 10 { // a reader holds it for a moment
		if locked, err = statedir.Lock(filepath.Join(store.dir, id), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("change %s is being shipped or undone by another process; wait for that, or interrupt it", id)
	} else if err != nil {
		return nil, err
	}
	e := &Entry{dir: locked}
	if e.Shipment, err = store.read(id); err != nil {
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
	if err := cmp.Or(statedir.Write(file, data.Bytes()), e.dir.Sync()); err != nil {
		return fmt.Errorf("the change cannot be recorded: %w", err)
	}
	return nil
}

// UndoFile is where to keep what an undo needs, Secrets' values included.
func (e *Entry) UndoFile() string { return filepath.Join(e.dir.Name(), undoFile) }

// Scratch returns a private directory, which lasts until the record is next closed.
func (e *Entry) Scratch() (string, error) {
	dir := filepath.Join(e.dir.Name(), scratchDir)
	return dir, os.MkdirAll(dir, 0o700)
}

// Close lets others have the record.
func (e *Entry) Close() {
	_ = os.RemoveAll(filepath.Join(e.dir.Name(), scratchDir))
	_ = e.dir.Close()
}

// ids returns those of all records. A directory with none is a change that died at birth.
func (store Store) ids() ([]string, error) {
	entries, err := os.ReadDir(store.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(store.dir, entry.Name(), recordFile)); entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// resolve takes an ID, or the start of just one.
func (store Store) resolve(prefix string) (string, error) {
	ids, err := store.ids()
	switch ids = slices.DeleteFunc(ids, func(id string) bool { return prefix == "" || !strings.HasPrefix(id, prefix) }); {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", fmt.Errorf("there is no change %q in %s; kubedry history lists them", prefix, store.dir)
	case len(ids) > 1:
		return "", fmt.Errorf("%q could be any of the changes %s", prefix, textfmt.Some(ids, 5))
	}
	return ids[0], nil
}

func (store Store) read(id string) (report.Shipment, error) {
	var s report.Shipment
	file := filepath.Join(store.dir, id, recordFile)
	data, err := os.ReadFile(file)
	if err != nil {
		return s, err
	}
	switch err := json.Unmarshal(data, &s); {
	case s.Format > report.ShipmentFormat:
		return s, statedir.TooNew(file, s.Format, report.ShipmentFormat)
	case err != nil:
		return s, fmt.Errorf("%s is damaged: %w", file, err)
	case s.Format < 1 || s.ID != id || s.State == "":
		return s, fmt.Errorf("%s is not the record of change %s", file, id)
	}
	return credential.MaskFields(s, maskStored), nil
}

// unnamedValue matches a variable's value at the very start of a hunk of a diff, where its name is out of sight.
var unnamedValue = regexp.MustCompile(`(?m)^(@@ .* @@\n +value: ).+`)

// maskStored masks a text of a record. The first release stored credentials outside Secrets as they were.
func maskStored(text string) string {
	return unnamedValue.ReplaceAllString(credential.MaskText(text), "${1}"+credential.Mask)
}

// Get returns a record as it is just now.
func (store Store) Get(id string) (report.Shipment, error) {
	id, err := store.resolve(id)
	if err != nil {
		return report.Shipment{}, err
	}
	return store.view(id)
}

func (store Store) view(id string) (report.Shipment, error) {
	locked, lockErr := statedir.Lock(filepath.Join(store.dir, id), syscall.LOCK_SH|syscall.LOCK_NB)
	if lockErr == nil {
		defer locked.Close() //nolint:errcheck // it was only locked
	}
	s, err := store.read(id)
	switch {
	case s.State != report.Unfinished:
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
		if s, unread := store.view(id); unread != nil {
			err = errors.Join(err, unread)
		} else {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b report.Shipment) int { return a.Started.Compare(b.Started) })
	return all, err
}
