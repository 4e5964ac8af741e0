package pullrequest

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestPaths(t *testing.T) {
	overlay := "-- base/kustomization.yaml --\nresources: [a.yaml]\n-- base/a.yaml --\n" + configMap("a") +
		"-- extra/kustomization.yaml --\nresources: [b.yaml]\n-- extra/b.yaml --\n" + configMap("b") +
		"-- prod/kustomization.yaml --\nnamespace: prod\nresources: [../base, ../extra]\n"
	checkCases(t, []renderCase{{
		name: "files that are no manifests are passed over",
		base: "-- a.yaml --\n" + configMap("a") + "-- values.yaml --\nkind: Deployment\n-- .ci/job.yaml --\n" +
			configMap("x"),
		edits: "-- more/b.json --\n" + `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}`,
		want:  []string{`head Path \. has ConfigMap default/a `, `head Path \. has Secret default/b `, "!.*default/x"},
	}, {
		name: "nor are dashboards and the settings of tools",
		base: "-- a.yaml --\n" + configMap("a") + "-- config.yaml --\napiVersion: kubedry/v1\nkind: Config\n" +
			"-- app.yaml --\napiVersion: 0.1.0\nkind: App\n" +
			"-- dashboard.json --\n" + `{"panels": [{"kind": "row", "metadata": {}}]}`,
		want: []string{"head .*default/a ", "!.*(Config |App |row)"},
	}, {
		name:  "a manifest with a mistake is not passed over",
		base:  "-- a.yaml --\n" + configMap("a"),
		edits: "-- a.yaml --\nkind: ConfigMap\nmetadata: {name: a}\n",
		want:  []string{"error a.yaml: .*apiVersion"},
	}, {
		name:  "a base is not applied by itself, even after its overlay has dropped it",
		base:  overlay,
		edits: "-- prod/kustomization.yaml --\nnamespace: prod\nresources: [../base]\n",
		want:  []string{"base Path prod has ConfigMap prod/b ", "!head .*/b ", "!.*default/a"},
	}, {
		name:  "a file that a new kustomization forgets is removed",
		base:  "-- a.yaml --\n" + configMap("a") + "-- b.yaml --\n" + configMap("b"),
		edits: "-- kustomization.yaml --\nresources: [a.yaml]\n",
		want: []string{`base Path \. has ConfigMap default/b `, `head Path \. has ConfigMap default/a `,
			"!head .*/b "},
	}, {
		name:  "a file that no kustomization lists is noted",
		base:  overlay,
		edits: "-- prod/c.yaml --\n" + configMap("c"),
		want:  []string{"!alters", "assumed These files change.*: prod/c.yaml"},
	}, {
		name: "two overlays of one object",
		base: overlay + "-- test/kustomization.yaml --\nnamespace: prod\nresources: [../base]\ncommonAnnotations: " +
			"{a: b}\n",
		want: []string{"error prod and test both define ConfigMap prod/a, in different ways"},
	}, {
		name:    "a deleted path",
		base:    "-- a/a.yaml --\n" + configMap("a") + "-- b/b.yaml --\n" + configMap("b"),
		edits:   "-- a/a.yaml --\nDELETED\n",
		options: Options{Paths: []string{"a", "b"}},
		want:    []string{"alters Path a", "!alters Path b"},
	}, {
		name:    "a path with nothing in it",
		base:    "-- docs/README.md --\n-- a/a.yaml --\n" + configMap("a"),
		options: Options{Paths: []string{"a", "docs"}},
		want:    []string{"error the path docs has no Kubernetes objects"},
	}, {
		name:    "a misspelt path",
		base:    "-- a/a.yaml --\n" + configMap("a"),
		options: Options{Paths: []string{"a", "b"}},
		want:    []string{"error the path b exists neither in the working tree nor in the base"},
	}, {
		name:  "a remote base is not asked for offline",
		base:  "-- kustomization.yaml --\nresources: ['https://example.com/a?ref=v1']\n",
		edits: "-- kustomization.yaml --\nresources: ['https://example.com/a?ref=v2']\n",
		want:  []string{`unknown Path \.: It changes, and cannot be rendered. .*offline`},
	}, {
		name: "a plugin hides a change to any base",
		base: "-- a/kustomization.yaml --\ngenerators: [g.yaml]\nresources: [../b]\n-- a/g.yaml --\n" +
			"{apiVersion: example.com/v1, kind: Generator, metadata: {name: g}}\n" +
			"-- b/kustomization.yaml --\nresources: [b.yaml]\n-- b/b.yaml --\n" + configMap("b"),
		edits:   "-- b/b.yaml --\n" + configMap("b", "a: b"),
		options: Options{Paths: []string{"a"}},
		want:    []string{"unknown Path a: .*needs a plugin"},
	}, {
		name:  "a pull request that mends the base",
		base:  "-- kustomization.yaml --\nresources: [a.yaml]\n",
		edits: "-- a.yaml --\n" + configMap("a"),
		want:  []string{`unknown Path \.: Its base revision cannot be rendered`, "!.*" + os.TempDir()},
	}, {
		name: "helmCharts of a kustomization",
		base: settingsChart + "-- app/values.yaml --\n{a: file, b: file}\n-- app/kustomization.yaml --\n" +
			"namespace: shop\n" +
			"helmGlobals: {chartHome: ..}\n" +
			"helmCharts: [{name: chart, releaseName: web, valuesFile: values.yaml, valuesInline: {b: inline}}]\n",
		want: []string{`head Path app has ConfigMap shop/web .*"a":"file","b":"inline"`, "!.*Release"},
	}})
}

func TestCharts(t *testing.T) {
	checkCases(t, []renderCase{{
		name:    "values are read at each revision",
		base:    settingsChart + "-- prod.yaml --\nb: old\n",
		edits:   "-- prod.yaml --\nb: new\n",
		options: Options{Paths: []string{"chart"}, ValuesFiles: []string{"prod.yaml"}, Set: []string{"c=1000000"}},
		want: []string{
			`base Release default/settings .*"a":"default","b":"old","c":"1000000"`, `head .*"b":"new"`,
			"alters Release",
		},
	}, {
		name: "random values are no change",
		base: settingsChart + "-- chart/templates/random.yaml --\n" + configMap("random", "a: {{ randAlpha 9 }} "),
		want: []string{"head .*default/random", "!alters"},
	}, {
		name:  "a chart that does not render",
		base:  settingsChart,
		edits: "-- chart/templates/bad.yaml --\n{{ required \"give b\" .Values.b }}\n",
		want:  []string{"error Release default/settings: the chart does not render: .*bad.yaml.*give b"},
	}, {
		name: "a dependency beside the chart",
		base: settingsChart + "-- app/Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, dependencies: " +
			"[{name: settings, version: 1.x, repository: 'file://../chart'}]}\n-- app/values.yaml --\nsettings: " +
			"{a: parent}\n",
		edits: "-- chart/values.yaml --\nb: new\n",
		want: []string{`head Release default/app has ConfigMap default/app .*"a":"parent","b":"new"`,
			"!.*default/settings"},
	}, {
		name:    "values with no chart",
		base:    "-- a.yaml --\n" + configMap("a"),
		options: Options{Set: []string{"a=b"}},
		want:    []string{"error --values, --set and --release are for a chart"},
	}})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for name, encode := range map[string]func(string) (string, error){
		"UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
		"BOM":    unicode.UTF8BOM.NewEncoder().String,
	} {
		t.Run(name, func(t *testing.T) {
			base := enter(t, "-- a.yaml --\n"+configMap("a"), "")
			text, err := encode("apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\ndata: {}\r\n")
			if err != nil || os.WriteFile("a.yaml", []byte(text), 0o600) != nil {
				t.Fatal("the file cannot be written", err)
			}
			_, merge, err := render(t, Options{Base: base})
			checkLines(t, describe(merge, err), "head .*default/a ", "!alters")
		})
	}
}

func TestNothingOutsideTheRepositoryIsRead(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "private")
	if err := os.WriteFile(outside, []byte(configMap("private", "key: hunter2")), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ files, link string }{
		"a generator": {files: "-- kustomization.yaml --\nconfigMapGenerator: [{name: a, files: [" + outside + "]}]\n"},
		"a link":      {link: "link.yaml"},
		"a chart":     {files: settingsChart, link: "chart/templates/link.yaml"},
		"a values file": {files: settingsChart + "-- app.yaml --\n" + application("a",
			"source: {repoURL: x, path: chart, helm: {valueFiles: [../../../../../../../.."+outside+"]}}")},
	} {
		t.Run(name, func(t *testing.T) {
			base := enter(t, "-- a.yaml --\n"+configMap("a"), c.files)
			if c.link != "" && os.Symlink(outside, c.link) != nil {
				t.Fatal("no link can be made")
			}
			_, merge, err := render(t, Options{Base: base})
			checkLines(t, describe(merge, err), "error ", "!.*hunter2")
		})
	}
}

func TestBaseIsACopyOfThePath(t *testing.T) {
	enter(t, "-- common/a.yaml --\n"+configMap("a")+"-- old/kustomization.yaml --\nresources: [../common/a.yaml]\n",
		"-- new/kustomization.yaml --\nresources: [../common/a.yaml]\nnamePrefix: new-\n")
	_, merge, err := render(t, Options{Paths: []string{"new"}, Base: "old"})
	checkLines(t, describe(merge, err), `base Path \. has ConfigMap default/a `,
		`head Path \. has ConfigMap default/new-a `)

	_, merge, err = render(t, Options{Paths: []string{"new"}, Base: "new"})
	checkLines(t, describe(merge, err), "error --base is the very directory")
}
