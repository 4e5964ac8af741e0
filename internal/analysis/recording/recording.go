// Package recording saves evidence, so that tests can judge it again without a twin.
//
// A recording is evidence as one line of JSON. It has no credentials, and little that no rule reads.
package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/credential"
)

// DirectoryVariable names the environment variable that asks for recordings, and says where they go.
const DirectoryVariable = "KUBEDRY_RECORD"

// Save writes e to the next of 001.json, 002.json and so on, if DirectoryVariable is set. Otherwise it does nothing.
// A failure is only printed, since it must not change the result that is being recorded.
func Save(e *evidence.Evidence) {
	dir := os.Getenv(DirectoryVariable)
	if dir == "" {
		return
	}
	if err := save(dir, e); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", DirectoryVariable, err)
	}
}

func save(dir string, e *evidence.Evidence) error {
	data, err := Encode(e)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for n := 1; ; n++ {
		path := filepath.Join(dir, fmt.Sprintf("%03d.json", n))
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if errors.Is(err, fs.ErrExist) { // several twins may record at once
			continue
		}
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Close())
	}
}

// Encode returns the recording of e, which ends in a newline. json.Unmarshal turns it back into evidence.
func Encode(e *evidence.Evidence) ([]byte, error) {
	data, err := json.Marshal(withoutUnreadObjects(e))
	if err != nil {
		return nil, err
	}
	var document any
	if err := json.Unmarshal(data, &document); err != nil {
		return nil, err
	}
	data, err = json.Marshal(withoutCredentials(withoutUnreadFields(document)))
	if err != nil {
		return nil, err
	}
	return append(renumberUIDs(data), '\n'), nil
}

func withoutCredentials(document any) any {
	var known credential.Known // a password may be repeated where nothing says that it is one, as in an event
	known.Add(credential.Distinctive(document)...)
	masks := map[string]string{} // a credential that changes must still change the pod template
	document = credential.Replace(document, func(found credential.Found) string {
		if masks[found.Value] == "" {
			masks[found.Value] = credential.Mask + strconv.Itoa(len(masks))
		}
		return masks[found.Value]
	})
	return mapStrings(document, known.MaskValues)
}

// mapStrings replaces each string value of a decoded JSON document, in place.
func mapStrings(document any, replace func(string) string) any {
	switch value := document.(type) {
	case string:
		return replace(value)
	case []any:
		for i, item := range value {
			value[i] = mapStrings(item, replace)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = mapStrings(item, replace)
		}
	}
	return document
}

var uid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// renumberUIDs replaces random UIDs, which do not compress, wherever they stand.
// The new ones have one length, so that none is a part of another.
func renumberUIDs(data []byte) []byte {
	const first = 100000
	renumbered := map[string][]byte{}
	return uid.ReplaceAllFunc(data, func(old []byte) []byte {
		if renumbered[string(old)] == nil {
			renumbered[string(old)] = []byte("uid" + strconv.Itoa(first+len(renumbered)))
		}
		return renumbered[string(old)]
	})
}
