package manifest

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kubedry/kubedry/internal/kube"
)

const (
	plain  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: menu\ndata:\n  dish: |\n    crème\n    brûlée\n"
	asJSON = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"menu"},"data":{"dish":"crème\nbrûlée\n"}}`
)

func TestEveryFormReadsTheSame(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		return text
	}
	for name, text := range map[string]string{
		"plain":           plain,
		"CRLF":            strings.ReplaceAll("---\n"+plain+"---\n", "\n", "\r\n"),
		"BOM":             "\ufeff" + plain,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"empty documents": "---\n# a comment\n---\n\n---\n" + plain + "---\n",
		"JSON":            asJSON,
		"List":            `{"apiVersion":"v1","kind":"List","items":[` + asJSON + `]}`,
	} {
		file, err := Decode(name, []byte(text))
		if err != nil || len(file.Objects) != 1 {
			t.Errorf("%s: %d objects, %v", name, len(file.Objects), err)
		} else if dish := kube.StringField(file.Objects[0], "data", "dish"); dish != "crème\nbrûlée\n" {
			t.Errorf("%s: read %q", name, dish)
		}
	}
}

func TestErrorsNameTheFileAndNoValue(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\nstringData:\n  password: "
	for name, text := range map[string]string{
		"no kind":       "apiVersion: v1\nstringData: {password: swordfish}\n",
		"no apiVersion": "kind: Secret\nstringData: {password: swordfish}\n",
		"an alias":      head + "*swordfish\n",
		"a tag":         head + "!!int swordfish\n",
		"a template":    head + "{{ swordfish }}\n",
		"a separator":   "--- swordfish\n" + head + "x\n",
		"not an object": "swordfish\n",
	} {
		_, err := Decode("vault.yaml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), "vault.yaml") || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	big := filepath.Join(t.TempDir(), "big.yaml")
	if err := errors.Join(os.WriteFile(big, nil, 0o600), os.Truncate(big, MaxInputSize+1)); err != nil {
		t.Fatal(err)
	}
	endless, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	for _, location := range []string{big, filepath.Dir(big), "-"} {
		if location == "-" && testing.Short() {
			continue // a stream has to be read up to the limit
		}
		reader := Reader{Stdin: endless}
		_, err := reader.Read(t.Context(), location, false)
		if err == nil || !strings.Contains(err.Error(), "size limit") {
			t.Errorf("%s: got %v", location, err)
		}
	}
}

func TestURL(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/menu.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, plain) })
	server := httptest.NewServer(mux)
	defer server.Close()
	files, err := new(Reader).Read(t.Context(), server.URL+"/menu.yaml", false)
	if err != nil || files[0].Objects[0].GetName() != "menu" {
		t.Errorf("got %v, %v", files, err)
	}
	_, err = new(Reader).Read(t.Context(), server.URL+"/other.yaml", false)
	if err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("got %v", err)
	}
}

// kubectl is given what Encode writes, so that must lose nothing.
func TestEncodeRoundTrips(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		file := File{Name: "in"}
		for range rapid.IntRange(1, 4).Draw(t, "objects") {
			file.Objects = append(file.Objects, &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1",
				"kind":       "Thing",
				"text":       rapid.String().Draw(t, "text"),
				"number":     rapid.Int64().Draw(t, "number"),
				"nothing":    nil,
			}})
		}
		data, err := file.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Decode("in", data); err != nil || !reflect.DeepEqual(again, file) {
			t.Fatalf("got %v, %v", again, err)
		}
	})
}

func TestTheErrorOfADirectoryIsThatOfItsFirstBadFile(t *testing.T) {
	dir := t.TempDir()
	slow := strings.Repeat("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n", 500)
	for name, text := range map[string]string{"a.yaml": slow + "---\n{", "b.yaml": "{"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := new(Reader).Read(t.Context(), dir, false); err == nil || !strings.Contains(err.Error(), "a.yaml") {
		t.Errorf("got %v, want the error of a.yaml", err)
	}
}
