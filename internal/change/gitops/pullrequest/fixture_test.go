package pullrequest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/build"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
)

// write writes the files of a txtar archive below dir. A file whose content is "DELETED" is removed.
func write(t *testing.T, dir, archive string) {
	t.Helper()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, file.Name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if string(file.Data) == "DELETED\n" {
			err = os.Remove(path)
		} else if err == nil {
			err = os.WriteFile(path, file.Data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// enter makes two directories with the files of base, and makes the edits in the one that becomes the working
// directory.
// It returns the other.
func enter(t *testing.T, base, edits string) string {
	t.Helper()
	old, now := t.TempDir(), t.TempDir()
	write(t, old, base)
	write(t, now, base)
	write(t, now, edits)
	t.Chdir(now)
	t.Setenv("HOME", t.TempDir()) // so that no settings of Git or Helm apply
	return old
}

func render(t *testing.T, options Options) (*PullRequest, *gitops.Merge, error) {
	t.Helper()
	options.Offline = true
	if len(options.Paths) == 0 {
		options.Paths = []string{"."}
	}
	request, err := Open(t.Context(), options)
	if err != nil {
		return nil, nil, err
	}
	t.Cleanup(request.Close)
	merge, err := request.Render(t.Context(), build.ClusterOf(source.Source{}, ""), "default")
	return request, merge, err
}

// describe returns a line for each object of a merge, and for all that it says of itself.
func describe(merge *gitops.Merge, err error) string {
	if err != nil {
		return "error " + err.Error()
	}
	var text strings.Builder
	for side, apps := range map[string]gitops.Apps{"base": merge.Base, "head": merge.Head} {
		for _, app := range apps {
			if merge.Alters(app.Ref) {
				fmt.Fprintf(&text, "alters %s\n", app.Ref)
			}
			for _, object := range app.Objects {
				data, _ := object.MarshalJSON()
				fmt.Fprintf(&text, "%s %s has %s %s", side, app.Ref, kube.RefOf(object), data)
			}
		}
	}
	for _, spot := range merge.BlindSpots {
		weight := map[bool]string{true: "unknown", false: "noted"}[spot.Decisive]
		fmt.Fprintf(&text, "%s %s: %s %s\n", weight, spot.Object, spot.Summary, spot.Cause)
	}
	for _, assumption := range merge.Assumptions {
		fmt.Fprintf(&text, "assumed %s: %s\n", assumption.Summary, strings.Join(assumption.Subjects, ", "))
	}
	return text.String()
}

// renderCase is a pull request, with patterns for the lines of its description. One that starts with ! must not match.
type renderCase struct {
	name, base, edits string
	options           Options
	want              []string
}

func checkCases(t *testing.T, cases []renderCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.options.Base = enter(t, c.base, c.edits)
			_, merge, err := render(t, c.options)
			checkLines(t, describe(merge, err), c.want...)
		})
	}
}

func checkLines(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, pattern := range want {
		pattern, isUnwanted := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)^"+pattern).MatchString(got) == isUnwanted {
			t.Errorf("whether a line matches %q is wrong in:\n%s", pattern, got)
		}
	}
}

func configMap(name string, data ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {%s}\n", name,
		strings.Join(data, ", "))
}

// application returns an Application with some more fields of its spec, which are in flow style.
func application(name, spec string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s, namespace: argocd}\n"+
		"spec: {destination: {namespace: shop}, %s}\n", name, spec)
}

// fluxObject returns an object of Flux in the namespace flux, with a spec in flow style.
func fluxObject(kind, name, spec string) string {
	group := map[string]string{
		"Kustomization": "kustomize.toolkit", "HelmRelease": "helm.toolkit", "ArtifactGenerator": "source.extensions",
	}[kind]
	if group == "" {
		group = "source.toolkit"
	}
	return fmt.Sprintf("---\napiVersion: %s.fluxcd.io/v1\nkind: %s\nmetadata: {name: %s, namespace: flux}\nspec: "+
		"{%s}\n",
		group, kind, name, spec)
}

// settingsChart renders its values into a ConfigMap.
const settingsChart = `
-- chart/Chart.yaml --
{apiVersion: v2, name: settings, version: 1.0.0}
-- chart/values.yaml --
a: default
-- chart/templates/settings.yaml --
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  {{- range $key, $value := .Values }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
`

// encrypted returns a value as SOPS writes it.
func encrypted(ciphertext string) string {
	return "ENC[AES256_GCM,data:" + ciphertext + ",iv:AA,tag:AA,type:str]"
}

func encryptedSecret(name string, values ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: flux}\nstringData:\n  %s\n"+
		"sops:\n  mac: %s\n", name, strings.Join(values, "\n  "), encrypted("AA"))
}
