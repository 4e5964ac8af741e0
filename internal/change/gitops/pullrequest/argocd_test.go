package pullrequest

import "testing"

const thisRepository = "repoURL: 'https://example.com/acme/shop.git'"

func applicationSet(spec, name, path string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: set, namespace: argocd}\n" +
		"spec: {" + spec + ", template: {metadata: {name: '" + name + "'}, spec: {destination: {namespace: '" + name +
		"'}, source: {" + thisRepository + ", path: '" + path + "'}}}}\n"
}

func TestApplications(t *testing.T) {
	web := "-- web/a.yaml --\n" + configMap("a")
	source := func(fields string) string {
		return "-- app.yaml --\n" + application("web", "source: {"+thisRepository+", "+fields+"}")
	}
	known := Options{RepositoryURLs: []string{"git@example.com:Acme/shop"}}
	checkCases(t, []renderCase{{
		name: "a directory",
		base: source("path: web, directory: {recurse: true, exclude: '{b.yaml,old/*}'}") + web +
			"-- web/b.yaml --\n" + configMap("b") + "-- web/more/c.yaml --\n" + configMap("c") +
			"-- web/old/d.yaml --\n" + configMap("d") + "-- web/e.yaml --\n# +argocd:skip-file-rendering\n" +
			configMap("e"),
		options: Options{Paths: []string{"app.yaml"}},
		want:    []string{"head Application argocd/web has ConfigMap shop/a ", "head .*shop/c ", "!.*shop/[bde] "},
	}, {
		name:  "the directory of a removed Application is not applied by itself",
		base:  source("path: web") + web + "-- other.yaml --\n" + configMap("other"),
		edits: "-- app.yaml --\nDELETED\n",
		want:  []string{"base Application argocd/web has ConfigMap shop/a ", "!head .*/a "},
	}, {
		name: "an Application that keeps itself",
		base: "-- web/app.yaml --\n" + application("web", "source: {"+thisRepository+", path: web}") + web,
		want: []string{"head Application argocd/web has Application argocd/web ", "!head Path"},
	}, {
		name: "edits of a kustomization, and those of Image Updater",
		base: source("path: web, kustomize: {namePrefix: p-, replicas: [{name: web, count: '3'}]}") +
			"-- web/kustomization.yaml --\nresources: [a.yaml]\n-- web/a.yaml --\n" +
			"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, " +
			"spec: {template: {spec: {containers: [{name: a, image: 'nginx:1'}]}}}}\n",
		edits: "-- web/.argocd-source-web.yaml --\nkustomize: {images: ['nginx=registry.example:5000/nginx:2']}\n",
		want:  []string{`head .* Deployment shop/p-web .*"replicas":3.*"registry.example:5000/nginx:2"`, "alters"},
	}, {
		name: "the order of a chart's values",
		base: settingsChart + "-- chart/prod.yaml --\n{a: file, b: file, c: file}\n-- text --\nhello\n" +
			source("path: chart, helm: {valueFiles: [prod.yaml, absent.yaml], ignoreMissingValueFiles: true, "+
				"valuesObject: {b: inline, c: inline}, parameters: [{name: c, value: 'x,$ARGOCD_APP_NAME'}], "+
				"fileParameters: [{name: d, path: /text}]}"),
		want: []string{`head Application .* shop/web .*"a":"file","b":"inline","c":"x,web","d":"hello\\n"`},
	}, {
		name:  "a missing values file",
		base:  settingsChart + source("path: chart"),
		edits: source("path: chart, helm: {valueFiles: [absent.yaml]}"),
		want:  []string{"error Application argocd/web: its values file absent.yaml: file does not exist"},
	}, {
		name:    "a missing path",
		base:    source("path: web") + web,
		edits:   source("path: wbe"),
		options: known,
		want:    []string{"error Application argocd/web: its path wbe does not exist"},
	}, {
		name:    "an Application that was broken before decides nothing",
		base:    source("path: absent") + web,
		edits:   "-- web/b.yaml --\n" + configMap("b"),
		options: known,
		want:    []string{"noted Application argocd/web: .*its path absent does not exist", "!unknown", "!error"},
	}, {
		name: "another repository with the same path",
		base: source("path: web") + web + "-- other.yaml --\n" +
			application("other", "source: {repoURL: 'https://example.com/other', path: web}"),
		edits:   "-- web/b.yaml --\n" + configMap("b"),
		options: known,
		want: []string{"unknown Application argocd/other: .*another repository",
			"!head Application argocd/other has"},
	}, {
		name:  "a revision that the checkout lacks",
		base:  source("path: web, targetRevision: release") + web,
		edits: "-- web/b.yaml --\n" + configMap("b"),
		want:  []string{"unknown Application argocd/web: .*follows the revision release"},
	}, {
		name:    "a plugin may read any file",
		base:    source("path: web, plugin: {name: tanka}") + web + "-- lib/a.libsonnet --\n1\n",
		edits:   "-- lib/a.libsonnet --\n2\n",
		options: Options{Paths: []string{"app.yaml"}},
		want:    []string{"unknown Application argocd/web: .*may use files that change: lib/a.libsonnet"},
	}})
}

func TestDestinations(t *testing.T) {
	goingTo := func(cluster string) string {
		return "-- " + cluster + ".yaml --\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " +
			cluster +
			"}\nspec: {destination: {name: " + cluster + "}, source: {" + thisRepository + ", path: web}}\n"
	}
	web, edits := "-- web/a.yaml --\n"+configMap("a"), "-- web/a.yaml --\n"+configMap("a", "a: b")
	checkCases(t, []renderCase{{
		name: "the only one", base: goingTo("prod") + web, edits: edits,
		want: []string{"assumed All apps go to this cluster.*: prod", "!unknown"},
	}, {
		name: "several", base: goingTo("prod") + goingTo("in-cluster") + web, edits: edits,
		want: []string{"unknown Application default/prod: .*--destination prod", "!unknown .*/in-cluster"},
	}, {
		name: "one is chosen", base: goingTo("prod") + goingTo("test") + web, edits: edits,
		options: Options{Destination: "prod"},
		want:    []string{"assumed These go to other clusters.*: Application default/test$", "!unknown"},
	}, {
		name: "a misspelt one", base: goingTo("prod") + goingTo("test") + web, options: Options{Destination: "prd"},
		want: []string{"error --destination: nothing goes to prd. The clusters are prod, test"},
	}})
}

func TestApplicationSets(t *testing.T) {
	teams := "-- teams/Red_1/a.yaml --\n" + configMap("a") + "-- teams/blue/a.yaml --\n" + configMap("a") +
		"-- teams/blue/team.json --\n" + `{"team": {"name": "sky"}}` + "\n-- set.yaml --\n"
	git := "git: {" + thisRepository + ", "
	options := Options{Paths: []string{"set.yaml"}}
	checkCases(t, []renderCase{{
		name: "a list with a selector", options: options,
		base: teams + applicationSet("generators: [{list: {elements: [{team: blue}, {team: Red_1}]}, "+
			"selector: {matchLabels: {team: blue}}}]", "{{team}}", "teams/{{ team }}"),
		want: []string{"head Application argocd/blue has ConfigMap blue/a ",
			"head ApplicationSet.*resources-finalizer", "!.*argocd/Red"},
	}, {
		name: "directories", options: options,
		base: teams + applicationSet("generators: [{"+git+"directories: [{path: teams/*}, {path: teams/b*, "+
			"exclude: true}]}}]",
			"{{path[0]}}-{{path.basenameNormalized}}", "{{path}}"),
		want: []string{"head Application argocd/teams-red-1 has ConfigMap", "!.*blue"},
	}, {
		name: "a directory that has lost its last file", options: options,
		base: teams + applicationSet("generators: [{"+git+"directories: [{path: teams/*}]}}]", "{{path.basename}}",
			"{{path}}"),
		edits: "-- teams/Red_1/a.yaml --\nDELETED\n",
		want:  []string{"base .*Red_1", "!head .*Red_1"},
	}, {
		name: "files in a matrix, with Go's templates", options: options,
		base: teams + applicationSet("goTemplate: true, generators: [{matrix: {generators: [{list: {elements: "+
			"[{dir: teams}]}}, "+
			"{"+git+"files: [{path: '{{ .dir }}/**/team.json'}]}}]}}], "+
			"templatePatch: 'metadata: {labels: {file: {{ .path.filename }} }}'", "{{ .team.name | upper }}",
			"{{ .path.path }}"),
		want: []string{"head Application argocd/SKY has ConfigMap", `head ApplicationSet .*"file":"team.json"`},
	}, {
		name: "two Applications with one name", options: options,
		base:  teams + configMap("x"),
		edits: "-- set.yaml --\n" + applicationSet("generators: [{list: {elements: [{}, {}]}}]", "same", "teams/blue"),
		want:  []string{"error ApplicationSet argocd/set: it makes two Applications with the name same"},
	}, {
		name: "another generator", options: options,
		base:  teams + applicationSet("generators: [{clusters: {}}]", "{{name}}", "teams/blue"),
		edits: "-- teams/blue/a.yaml --\n" + configMap("a", "a: b"),
		want:  []string{"unknown ApplicationSet argocd/set: .*teams/blue/a.yaml"},
	}})
}
