package fix

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) Document {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return Document{Path: path, Text: []byte(text), Line: 1}
}

func git(t *testing.T, stdin string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("it needs git")
	}
	command := exec.Command("git", args...)
	command.Stdin = strings.NewReader(stdin)
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s\n%s", args, err, output, stdin)
	}
}

// applied applies a candidate's patch with git, and wants the files to be those that were rehearsed.
func applied(t *testing.T, w written) {
	t.Helper()
	git(t, w.patch.text, "-C", filepath.Join(".", w.patch.directory), "apply")
	for path, want := range w.replaced {
		if got, _ := os.ReadFile(path); string(got) != string(want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func writeOptions(documents []Document, changes []report.Change, options ...proposal.Option) (written, error) {
	var c candidate
	for _, option := range options {
		c = append(c, choice{Option: option})
	}
	return newWorkspace(map[kube.Ref][]Document{web: documents}, changes).write(c)
}

func TestGitTakesThePatch(t *testing.T) {
	texts := []string{
		webManifest,
		"\uFEFF" + strings.ReplaceAll(webManifest, "\n", "\r\n"),
		strings.TrimSuffix(webManifest, "\n"),
		`{"kind":"Deployment"}`,
	}
	for _, inRepository := range []bool{false, true} {
		top := t.TempDir()
		check(t, os.MkdirAll(filepath.Join(top, "here", "real"), 0o700))
		t.Chdir(filepath.Join(top, "here"))
		check(t, os.Symlink("real", "link"))
		if inRepository {
			git(t, "", "init", "-q", top)
		}
		for i, path := range []string{
			"web.yaml", "./sub/dir/web.yaml", "../beside/web.yaml", filepath.Join(t.TempDir(), "web.yaml"),
			"link/web.yaml", "my web.yaml", "wéb \"1\"\t.yaml", filepath.Join(top, "here", "absolute.yaml"),
		} {
			w, err := writeOptions([]Document{writeFile(t, path, texts[i%len(texts)])}, nil, setting("a"))
			check(t, err)
			applied(t, w)
			if isOutside := i == 2 || i == 3; isOutside != (w.patch.directory != "") || len(w.replaced) != 1 {
				t.Errorf("%s: got %+v", path, w.patch)
			}
		}
	}
}

func TestNoPatchShowsACredential(t *testing.T) {
	t.Chdir(t.TempDir())
	const secret = "---\nkind: Secret\nstringData: {key: s3cr3t-hunter2}\n"
	for spec, isPatched := range map[string]bool{
		"  password: hunter2\n  a: old\n":                        true,
		"  a: old\n  b: 1\n  password: hunter2\n":                true,
		"  a: old\n  b: 1\n  # token=hunter2-a8f3k2\n":           true,
		"  note: s3cr3t-hunter2\n  a: old\n" + secret:            true,
		"  a: old\n" + secret:                                    true,
		"  env:\n  - name: PASSWORD\n    value: hunter2\n  a: 1": true,
		"  a: old\n  password: hunter2\n":                        false,
		"  {a: old, password: hunter2}\n":                        false,
	} {
		document := writeFile(t, "web.yaml", "kind: Deployment\nspec:\n"+spec)
		w, err := writeOptions([]Document{document}, nil, setting("a"))
		if isPatched != (err == nil) || strings.Contains(w.patch.text, "hunter2") {
			t.Errorf("%q: got %q and %v", spec, w.patch.text, err)
		} else if isPatched {
			applied(t, w)
		}
	}
}

func TestNoCommandShowsACredential(t *testing.T) {
	header := map[string]string{"name": "Authorization", "value": "Bearer hunter2"}
	edit := proposal.AppendTo(proposal.Fields("headers"), header)
	option := proposal.Option{Object: web, Edits: []proposal.Edit{edit}}
	if w, err := writeOptions(nil, nil, option); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %+v and %v", w, err)
	}
}

func TestAnEditGoesWhereItsFieldIs(t *testing.T) {
	t.Chdir(t.TempDir())
	documents := []Document{
		writeFile(t, "overlay.yaml", "kind: Deployment\nspec:\n  both: 1\n  other: 1\n"),
		writeFile(t, "base.yaml", "kind: Deployment\n---\nkind: Deployment\nspec:\n  both: 2\n  a: old\n"),
	}
	documents[1].Line = 2
	removal := proposal.Option{Object: web, Edits: []proposal.Edit{proposal.Removal(proposal.Fields("spec", "both"))}}
	w, err := writeOptions(documents, nil, setting("a", "b"), removal)
	check(t, err)
	applied(t, w)
	got := string(w.replaced["overlay.yaml"]) + string(w.replaced["base.yaml"])
	want := "kind: Deployment\nspec:\n  other: 1\n  b: set\n" +
		"kind: Deployment\n---\nkind: Deployment\nspec:\n  a: set\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnObjectInNoFileGetsACommandIfThatCanWork(t *testing.T) {
	main := proposal.Fields("spec", "containers").Item(1, "name", intstr.FromString("main"))
	for want, edits := range map[string][]proposal.Edit{
		`-p '{"spec":{"containers":[{"a":1,"b":null,"name":"main"}]}}'`: {
			proposal.SetTo(main.To("a"), 1), proposal.Removal(main.To("b")),
		},
		`--type=json -p '[{"op":"add","path":"/spec/containers/1/a~1b/-","value":1}]'`: {
			proposal.AppendTo(main.To("a/b"), 1),
		},
	} {
		w, err := writeOptions(nil, nil, proposal.Option{Object: web, Edits: edits})
		if err != nil || len(w.commands) != 1 || w.commands[0].Display != "-n shop patch deployment web "+want {
			t.Errorf("got %+v and %v, want %s", w.commands, err, want)
		}
	}
	for _, change := range []report.Change{
		{Object: web, Action: report.Created},
		{Object: web, Action: report.Updated, Fields: []string{"spec.a"}},
	} {
		_, err := writeOptions(nil, []report.Change{change}, setting("a"))
		if err == nil || !strings.Contains(err.Error(), "the edit of spec.a in Deployment shop/web has no place") {
			t.Errorf("%+v: got %v", change, err)
		}
	}
}

func TestTwoOptionsFillANewList(t *testing.T) {
	t.Chdir(t.TempDir())
	adding := func(item int) proposal.Option {
		edit := proposal.AppendTo(proposal.Fields("rules"), item)
		edit.StartsList = true
		return proposal.Option{Object: web, Edits: []proposal.Edit{edit}}
	}
	w, err := writeOptions([]Document{writeFile(t, "web.yaml", "kind: Deployment\n")}, nil, adding(1), adding(2))
	if got := string(w.replaced["web.yaml"]); err != nil || got != "kind: Deployment\nrules:\n- 1\n- 2\n" {
		t.Errorf("got %q and %v", got, err)
	}
	w, err = writeOptions(nil, nil, adding(1), adding(2))
	check(t, err)
	first, second := w.commands[0].Display, w.commands[1].Display
	if !strings.Contains(first, `{"rules":[1]}`) || !strings.Contains(second, `"/rules/-","value":2`) {
		t.Errorf("got %s and %s", first, second)
	}
}

func TestDocumentsOf(t *testing.T) {
	t.Chdir(t.TempDir())
	const service = "apiVersion: v1\nkind: Service\nmetadata: "
	writeFile(t, "base/kustomization.yaml", "resources: [all.yaml]\n")
	writeFile(t, "base/all.yaml", service+"{name: web}\n---\n"+service+"{name: web-api}\n")
	writeFile(t, "prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-\npatches: [{path: api.yaml}]\n")
	writeFile(t, "prod/api.yaml", service+"{name: web-api, labels: {a: b}}\n")
	writeFile(t, "plain.yaml", service+"{name: db, namespace: other}\n---\n"+service+"{name: db}\n")
	reader := manifest.Reader{Inputs: map[string][]byte{}, Stdin: strings.NewReader(service + "{name: piped}\n")}
	built, err := reader.Kustomize(t.Context(), "prod")
	check(t, err)
	files := []manifest.File{built}
	for _, location := range []string{"plain.yaml", "-"} {
		more, err := reader.Read(t.Context(), location, false)
		check(t, err)
		files = append(files, more...)
	}
	documents := DocumentsOf(files, reader.Inputs, "shop")
	for name, want := range map[string]string{
		"prod-web": "all.yaml:1 ", "prod-web-api": "api.yaml:1 all.yaml:5 ", "db": "plain.yaml:5 ", "piped": "",
	} {
		got := ""
		for _, d := range documents[kube.KindService.Named("shop", name)] {
			got += report.Location{File: filepath.Base(d.Path), Line: d.Line}.String() + " "
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
