package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubedry/kubedry/internal/kube"
)

// aliased returns a ConfigMap whose keys are all aliases of one string.
func aliased(keys, size int) string {
	var text strings.Builder
	text.WriteString("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n")
	fmt.Fprintf(&text, "  first: &a %s\n", strings.Repeat("x", size))
	for i := range keys {
		fmt.Fprintf(&text, "  k%d: *a\n", i)
	}
	return text.String()
}

func directoryOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func wantAliasRefusal(t *testing.T, name string, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "aliases expand the input by more than the limit of 16 MiB") {
		t.Errorf("%s: got %.200v", name, err)
	}
}

func TestAliasesAreLimited(t *testing.T) {
	if testing.Short() {
		t.Skip("it expands tens of megabytes of aliases")
	}
	large := aliased(400, 100_000)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(large)
	if err != nil {
		t.Fatal(err)
	}
	nested := "a0: &a0 [x, x]\n"
	for i := range 100 {
		nested += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{
		"one string":       large,
		"in UTF-16":        utf16,
		"after JSON":       `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}}` + "\n" + large,
		"many documents":   strings.Repeat("---\n"+aliased(100, 10_000), 40),
		"aliases of lists": nested,
		"without end":      "a: &a [*a]",
	} {
		_, err := Decode(name, []byte(text))
		wantAliasRefusal(t, name, err)
		_, err = DecodeKubedryFile[struct{}]([]byte(text), "Config")
		wantAliasRefusal(t, name+", as one of kubedry's own files", err)
	}

	half := aliased(100, 100_000)
	_, err = new(Reader).Read(t.Context(), directoryOf(t, map[string]string{"a.yaml": half, "b.yaml": half}), false)
	wantAliasRefusal(t, "two files", err)

	indented := strings.ReplaceAll(large, "\n", "\n    ")
	for name, files := range map[string]map[string]string{
		"a resource":      {"kustomization.yaml": "resources: [c.yaml]", "c.yaml": large},
		"an inline patch": {"kustomization.yaml": "patches:\n- patch: |\n    " + indented},
	} {
		_, err := new(Reader).Kustomize(t.Context(), directoryOf(t, files))
		wantAliasRefusal(t, name, err)
	}
}

func TestOrdinaryAliasesAreRead(t *testing.T) {
	const script = "for f in *; do a && b; done\n\t}{"
	built, err := new(Reader).Kustomize(t.Context(), directoryOf(t, map[string]string{
		"kustomization.yaml": "resources: [c.yaml]\nconfigMapGenerator: [{name: s, files: [run.sh]}]",
		"c.yaml":             aliased(100, 3),
		"run.sh":             script,
	}))
	if err != nil || len(built.Objects) != 2 {
		t.Fatalf("got %v, %v", built.Objects, err)
	}
	withAliases, generated := built.Objects[0], built.Objects[1]
	if kube.StringField(withAliases, "data", "k99") != "xxx" ||
		kube.StringField(generated, "data", "run.sh") != script {
		t.Errorf("got %v", built.Objects)
	}
}

func TestAnOutputIsNeverRead(t *testing.T) {
	dir := directoryOf(t, map[string]string{
		"kustomization.yaml": "resources: [c.yaml]",
		"c.yaml":             aliased(1, 1),
		"report.xml":         "earlier",
	})
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(dir, "c.yaml"), link); err != nil {
		t.Fatal(err)
	}
	_, err := new(Reader).Kustomize(WithOutputs(t.Context(), link), dir)
	if err == nil || !strings.Contains(err.Error(), "c.yaml is an input") {
		t.Errorf("got %v", err)
	}
	if _, err := new(Reader).Kustomize(WithOutputs(t.Context(), filepath.Join(dir, "report.xml")), dir); err != nil {
		t.Errorf("a report beside the inputs gave %v", err)
	}
}
