package snapshot

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func gzipped(t testing.TB, text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte(text)); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

const (
	beforeItems = `{"apiVersion":"kubedry/v1","kind":"Snapshot","format":1,"taken":"2026-01-01T00:00:00Z",` +
		`"lists":[{"version":"v1","kind":"ConfigMap","items":[`
	afterItems = `]}]}`
)

// repeated returns a snapshot that has some text many times among its items. Gzip files that are joined unpack as one.
func repeated(t testing.TB, text string, times int) []byte {
	return slices.Concat(gzipped(t, beforeItems), bytes.Repeat(gzipped(t, text), times), gzipped(t, "{}"+afterItems))
}

func TestParseRefusesWhatIsPastALimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it unpacks hundreds of megabytes")
	}
	hugeItem := `"` + strings.Repeat("a", 17<<20) + `"`
	largeItem := `{"data":{"a":"` + strings.Repeat("a", 1<<20) + `"}},`
	for want, packed := range map[string][]byte{
		"unpacks to more than 256 MiB, the limit":   repeated(t, largeItem, 300),
		"larger than the limit of 16 MiB":           gzipped(t, beforeItems+hugeItem+afterItems),
		"objects, the limit for a file of its size": repeated(t, strings.Repeat("{},", 100_000), 10),
	} {
		if _, err := Parse(packed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	// A small cluster may hold anything, however well that packs.
	if s, err := Parse(repeated(t, largeItem, 20)); err != nil || len(s.Lists[0].Items) != 21 {
		t.Errorf("20 large ConfigMaps gave %v", err)
	}
}

func TestParseTakesFieldsInAnyOrder(t *testing.T) {
	s, err := Parse(gzipped(t, `{"lists": [{"items": null, "kind": "Pod"}, {"items": [{"a": 1}], "kind": "Node"}],
		"later": [1], "taken": "2026-01-01T00:00:00Z", "format": 1, "kind": "Snapshot"}`))
	if err != nil || len(s.Lists) != 2 || s.Lists[1].Kind != "Node" || string(s.Lists[1].Items[0]) != `{"a": 1}` {
		t.Errorf("got %+v, %v", s, err)
	}
	_, err = Parse(gzipped(t, beforeItems+afterItems+"{}"))
	if err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a second document gave %v", err)
	}
}

func TestSaveReplacesOnlyASnapshot(t *testing.T) {
	old, err := os.ReadFile("testdata/format-1.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		content  []byte
		replaced bool
	}{
		"a snapshot":           {old, true},
		"a truncated snapshot": {old[:len(old)/2], true},
		"an empty file":        {nil, true},
		"a manifest":           {[]byte("kind: Deployment\n"), false},
		"another gzip file":    {gzipped(t, `{"apiVersion":"v1","kind":"List"}`), false},
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		saveErr := new(Snapshot).Save(path)
		after, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if replaced := !bytes.Equal(after, c.content); replaced != c.replaced || (saveErr == nil) != c.replaced {
			t.Errorf("%s: replaced is %t, with the error %v", name, replaced, saveErr)
		}
	}
}
