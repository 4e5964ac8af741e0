package helm

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/credential"
)

// installHelm puts a script on the path in Helm's place.
func installHelm(t *testing.T, script string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "helm"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("HELM_DRIVER", "")
}

// parse parses a command for the context prod and the namespace shop.
func parse(t *testing.T, line string) Command {
	t.Helper()
	c, err := Parse(strings.Fields(line), "prod", "shop")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestArgs(t *testing.T) {
	installHelm(t, "")
	for line, want := range map[string]string{
		"upgrade -i --timeout 9m web ./c -f a":             "upgrade --install --timeout=9m --values=a NS -- web ./c",
		"-n shop --kube-context=prod del web":              "uninstall NS -- web",
		"rollback web 3 --wait=legacy --new=1":             "rollback --wait=legacy --new=1 NS -- web 3",
		"install --server-side web c --atomic":             "install --server-side --wait NS -- web c",
		"upgrade --server-side true web c":                 "upgrade --server-side=true NS -- web c",
		"upgrade web c --atomic=false":                     "upgrade NS -- web c",
		"upgrade web c --cleanup-on-fail":                  "upgrade NS -- web c",
		"upgrade web c --atomic --wait=legacy":             "upgrade --wait=legacy NS -- web c",
		"upgrade web c --rollback-on-failure --wait=false": "upgrade --wait NS -- web c",
	} {
		want = "helm " + strings.Replace(want, "NS", "--namespace=shop", 1)
		if got := strings.Join(parse(t, "helm "+line).Args(), " "); got != want {
			t.Errorf("%s\nruns %s\nwant %s", line, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	installHelm(t, "")
	for line, want := range map[string]string{
		"kubectl apply -f x":                      `"kubectl" cannot be shipped`,
		"helmfile apply":                          `"helmfile" cannot be shipped`,
		"./absent/helm uninstall web":             "no such file",
		"helm":                                    "only install, upgrade, rollback and uninstall",
		"helm test web":                           "only install, upgrade, rollback and uninstall",
		"helm rollback":                           "needs the name of a release",
		"helm uninstall web db":                   "one release",
		"helm upgrade web c -n other":             `names "other"`,
		"helm upgrade web c -nother -n shop":      `names "other"`,
		"helm upgrade web c --kube-context test":  `names "test"`,
		"helm upgrade web c --kubeconfig=x":       "before the --",
		"helm upgrade web c --kube-as-user admin": "before the --",
		"helm upgrade web c --dry-run":            "kubedry try",
		"helm install c -g":                       "give the name",
		"helm upgrade web c --new value":          "--name=true",
	} {
		if _, err := Parse(strings.Fields(line), "prod", "shop"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", line, err, want)
		}
	}
	t.Setenv("HELM_NAMESPACE", "shop")
	if _, err := Parse([]string{"helm", "uninstall", "web"}, "prod", ""); err == nil {
		t.Error("HELM_NAMESPACE stands for -n")
	}
	t.Setenv("HELM_DRIVER", "sql")
	if _, err := Parse([]string{"helm", "uninstall", "web"}, "prod", "shop"); err == nil {
		t.Error("the driver sql is accepted")
	}
}

func TestDisplayMasksWhatEndsUpInSecrets(t *testing.T) {
	installHelm(t, "")
	isSecret := revisionOf(t, 1, "deployed", `{apiVersion: v1, kind: Secret, metadata: {name: db},
		data: {short: YWI=}, stringData: {url: "db://a:canary@db", list: "x,y"}}`).SecretFinder()
	for flags, want := range map[string]string{
		"--set tag=2,word=canary,n=3":    "--set tag=2,word=MASKED,n=3",
		"--set-string=pin=ab":            "--set-string=pin=MASKED",
		"--set words={one,canary},tag=2": "--set words=MASKED,tag=2",
		"--set-literal list=x,y":         "--set-literal list=MASKED",
		`--set-json {"word":"canary"}`:   "--set-json MASKED",
		"--set db.password=unrendered":   "--set db.password=MASKED",
		"--password of-the-repository":   "--password MASKED",
	} {
		if got := parse(t, "helm upgrade web c "+flags).Display(isSecret); got != "helm upgrade web c "+want {
			t.Errorf("%s is shown as %s", flags, got)
		}
	}
}

func TestEachRunGetsTheSameValuesAndOnlyTheProxy(t *testing.T) {
	installHelm(t, `for arg; do case $arg in --values=*|--set-file=*) cat "${arg##*=}";; esac; done
		echo "$HELM_NAMESPACE [$HELM_KUBEAPISERVER]"; grep -c "server: https://127.0.0.1:" "$KUBECONFIG"`)
	t.Setenv("HELM_NAMESPACE", "other")
	t.Setenv("HELM_KUBEAPISERVER", "https://other.invalid")
	t.Chdir(t.TempDir())
	write := func(text string) {
		if err := os.WriteFile("file", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("planned\n")
	c, err := parse(t, "helm upgrade web c -f - -f file --set-file a=file").
		ReadValues(t.Context(), strings.NewReader("piped\n"))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		var output strings.Builder
		options := RunOptions{Config: &rest.Config{}, Dir: t.TempDir(), Output: &output, Known: &credential.Known{}}
		exit, err := c.Run(t.Context(), options)
		if want := "piped\nplanned\nplanned\nshop []\n1\n"; err != nil || exit.Status != "" || output.String() != want {
			t.Errorf("got %q, %+v and %v", &output, exit, err)
		}
		write("edited\n")
	}
	if _, err := parse(t, "helm upgrade web c -f absent").ReadValues(t.Context(), io.MultiReader()); err == nil {
		t.Error("a missing file is no error")
	}
}

func TestCheckRevision(t *testing.T) {
	installHelm(t, "")
	chart := t.TempDir()
	c := parse(t, "helm upgrade web "+chart)
	subcharts := c.SubchartDigest()
	planned, random := revisionOf(t, 2, "pending-upgrade", "# a"), revisionOf(t, 2, "pending-upgrade", "# b")
	wantStale := func(what string, made *Revision, stale bool) {
		t.Helper()
		if err := c.CheckRevision(made, planned, subcharts); (err != nil) != stale {
			t.Errorf("%s gives %v", what, err)
		}
	}
	wantStale("a chart that draws a password", random, false)
	wantStale("another revision", revisionOf(t, 3, "pending-upgrade", "# a"), true)
	otherValues := revisionOf(t, 2, "pending-upgrade", "# b")
	otherValues.Config = map[string]any{"a": 1}
	wantStale("other values", otherValues, true)
	if err := os.WriteFile(filepath.Join(chart, "charts"), []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantStale("another subchart", random, true)
	wantStale("another subchart that renders the same", planned, false)
}
