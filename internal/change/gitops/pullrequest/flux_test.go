package pullrequest

import (
	"path/filepath"
	"testing"

	"github.com/kubedry/kubedry/internal/change/gitops/chart/charttest"
)

const fromGit = "sourceRef: {kind: GitRepository, name: git}"

var inCluster = Options{Paths: []string{"cluster"}}

func TestKustomizations(t *testing.T) {
	apps := func(fields string) string {
		return "-- cluster/apps.yaml --\n" + fluxObject("Kustomization", "apps", "path: ./apps, "+fromGit+", "+fields)
	}
	settings := func(value string) string {
		return "-- cluster/z.yaml --\n" + fluxObject("Kustomization", "z", "path: z, targetNamespace: flux, "+fromGit) +
			"-- z/settings.yaml --\n" + configMap("settings", "A: "+value)
	}
	usesA := "-- apps/a.yaml --\n" + configMap("a", "a: 'x${A}'")
	fromSecret := apps("postBuild: {substituteFrom: [{kind: Secret, name: hidden}]}") + usesA
	hidden := func(a, b string) string {
		return "-- cluster/hidden.yaml --\n" + encryptedSecret("hidden", "A: "+encrypted(a), "B: "+encrypted(b))
	}
	generator := "-- cluster/apps.yaml --\n" +
		fluxObject("Kustomization", "apps", "path: ./prod, sourceRef: {kind: ExternalArtifact, name: apps}") +
		"-- apps/prod/a.yaml --\n" + configMap("a") + "-- cluster/generator.yaml --\n"
	copying := func(to string) string {
		return fluxObject("ArtifactGenerator", "git", "sources: [{alias: git, kind: GitRepository, name: git}], "+
			"artifacts: [{name: apps, copy: [{from: '@git/apps/prod/**', to: '@artifact/"+to+"'}]}]")
	}
	checkCases(t, []renderCase{{
		name: "a directory with no kustomization", options: inCluster,
		base: apps("targetNamespace: shop, commonMetadata: {labels: {team: red}}") + "-- apps/a.yaml --\n" +
			configMap("a") +
			"-- apps/.sops.yaml --\ncreation_rules: []\n-- apps/more/b.yaml --\n" + configMap("b"),
		want: []string{`head Kustomization flux/apps has ConfigMap shop/a .*"team":"red"`, "head .*shop/b "},
	}, {
		name: "variables from a Kustomization that comes later", options: inCluster,
		base: apps("postBuild: {substituteFrom: [{kind: ConfigMap, name: settings, optional: true}]}") + usesA +
			settings("old"),
		edits: settings("new"),
		want:  []string{`base .*"a":"xold"`, `head .*"a":"xnew"`, "alters Kustomization flux/apps"},
	}, {
		name: "variables that are nowhere", options: inCluster,
		base:  apps("postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}") + usesA + settings("old"),
		edits: "-- cluster/z.yaml --\nDELETED\n",
		want:  []string{"unknown Kustomization flux/apps: .*needs ConfigMap flux/settings"},
	}, {
		name: "a variable that is not set", options: inCluster,
		base:  apps("postBuild: {substitute: {A: a}}") + usesA,
		edits: "-- apps/a.yaml --\n" + configMap("a", "a: 'x${B}'"),
		want:  []string{`head .*"a":"x"`, "unknown Kustomization flux/apps: It uses a variable that is not set.*B"},
	}, {
		name: "an encrypted variable changes", options: inCluster,
		base: fromSecret + hidden("AA", "AA"), edits: hidden("BB", "AA"),
		want: []string{`head .*"a":"xplaceholder"`, "unknown Kustomization flux/apps: .*encrypted values", `!.*ENC\[`},
	}, {
		name: "an encrypted variable that is not used changes", options: inCluster,
		base: fromSecret + hidden("AA", "AA"), edits: hidden("AA", "BB"),
		want: []string{"!unknown", "assumed These files are encrypted.*: cluster/hidden.yaml"},
	}, {
		name: "an encrypted file of variables", options: inCluster,
		base: apps("targetNamespace: shop") + "-- apps/kustomization.yaml --\nsecretGenerator: [{name: a, envs: " +
			"[a.env]}]\n" +
			"-- apps/a.env --\nTOKEN=" + encrypted("AA") + "\nsops_version=3.10.2\nsops_mac=" + encrypted("AA") + "\n",
		want: []string{`head .* Secret shop/a-.*"data":{"TOKEN":"cGxhY2Vob2xkZXI="}`},
	}, {
		name: "ignore rules change", options: inCluster,
		base: apps("") + usesA, edits: "-- .sourceignore --\napps/a.yaml\n",
		want: []string{"unknown Kustomization flux/apps: The ignore rules of its source change"},
	}, {
		name: "an artifact that is a part of the repository", options: inCluster,
		base: generator + copying("prod/"),
		want: []string{"head Kustomization flux/apps has ConfigMap a "},
	}, {
		name: "an artifact that rearranges the repository", options: inCluster,
		base: generator + copying("other/"), edits: "-- apps/prod/a.yaml --\n" + configMap("a", "a: b"),
		want: []string{"unknown Kustomization flux/apps: .*apps/prod/a.yaml.*ExternalArtifact"},
	}, {
		name: "the paths of two clusters",
		base: apps("targetNamespace: a") + usesA + "-- other/kustomization.yaml --\nresources: [apps.yaml]\n" +
			"-- other/apps.yaml --\n" + fluxObject("Kustomization", "apps", "path: ./apps, "+fromGit),
		want: []string{"error cluster/apps.yaml and other both define Kustomization flux/apps"},
	}})
}

func TestHelmReleases(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, settingsChart+"-- chart/prod.yaml --\nz: prod\n")
	server, err := charttest.Serve(t.TempDir(), filepath.Join(dir, "chart"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	repository := func(url string) string {
		return "-- cluster/source.yaml --\n" + fluxObject("HelmRepository", "charts", "url: '"+url+"'")
	}
	release := func(chart, fields string) string {
		return "-- cluster/release.yaml --\n" + fluxObject("HelmRelease", "web",
			"chart: {spec: {chart: settings, sourceRef: {kind: HelmRepository, name: charts}, "+chart+"}}, "+fields)
	}
	values := "-- cluster/values.yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: " +
		"flux}\n" +
		"data: {values.yaml: '{a: from, b: from}'}\n"
	checkCases(t, []renderCase{{
		name: "values, names and post-renderers", options: inCluster,
		base: repository(server.URL) + values + release("version: ^1, valuesFiles: [prod.yaml]",
			"targetNamespace: shop, valuesFrom: [{kind: ConfigMap, name: values}], values: {b: inline}, "+
				"postRenderers: "+
				"[{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/c, value: "+
				"patch}'}]}}]"),
		want: []string{
			`head HelmRelease flux/web has ConfigMap shop/shop-web .*"a":"from","b":"inline","c":"patch","z":"prod".*` +
				`"helm.toolkit.fluxcd.io/name":"web"`,
		},
	}, {
		name: "a version that an HTTP repository lacks", options: inCluster,
		base: repository(server.URL) + release("version: 1.0.0", ""), edits: release("version: 2.0.0", ""),
		want: []string{"error HelmRelease flux/web: .* has no chart settings 2.0.0"},
	}, {
		name: "a version that a registry lacks", options: inCluster,
		base: repository(server.OCI) + release("version: 1.x", ""), edits: release("version: 2.0.0", ""),
		want: []string{"error HelmRelease flux/web: the registry has no chart .*settings:2.0.0"},
	}, {
		name: "a repository that cannot be read, under a release that stays", options: inCluster,
		base: repository(server.URL+"/absent") + release("version: 1.0.0", ""), edits: values,
		want: []string{"noted HelmRelease flux/web: .*cannot be read", "!unknown"},
	}, {
		name: "a repository that is not asked, under values that change", options: inCluster,
		base: repository("https://example.com") + release("",
			"valuesFrom: [{kind: ConfigMap, name: values, optional: true}]"),
		edits: values,
		want:  []string{"unknown HelmRelease flux/web: .*https://example.com is not asked while kubedry is offline"},
	}, {
		name: "values that are encrypted whole", options: inCluster,
		base: repository(server.URL) + release("", "") + "-- cluster/hidden.yaml --\n" +
			encryptedSecret("hidden", "values.yaml: "+encrypted("AA")),
		edits: release("", "valuesFrom: [{kind: Secret, name: hidden}]"),
		want:  []string{"unknown HelmRelease flux/web: .*only a placeholder is known"},
	}, {
		name: "a chart in the repository", options: inCluster,
		base: settingsChart + "-- cluster/release.yaml --\n" +
			fluxObject("HelmRelease", "web", "chart: {spec: {chart: ./chart, "+fromGit+"}}"),
		edits: "-- chart/values.yaml --\na: new\n",
		want: []string{`head HelmRelease .*"a":"new"`, "assumed Flux takes an edited chart from Git only with a " +
			"new version"},
	}})
}
