package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

const located = `# A comment.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  a.conf: x
  b.conf: x
---
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 2
    containers:
    - name: first
    - name: second
      image: x
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
`

func TestLocate(t *testing.T) {
	web, settings := kube.KindDeployment.Named("shop", "web"), kube.KindConfigMap.Named("shop", "settings")
	service := kube.KindService.Named("shop", "web")
	pod := kube.KindPod.Named("shop", "web-1")
	changed := func(o kube.Ref, fields ...string) []report.Change {
		return []report.Change{{Object: o, Fields: fields}}
	}
	fromWindows := "\ufeff" + strings.ReplaceAll(located, "\n", "\r\n")
	for name, text := range map[string]string{"plain": located, "CRLF and a BOM": fromWindows} {
		path := filepath.Join(t.TempDir(), "app.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		files, err := new(Reader).Read(t.Context(), path, false)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			object  kube.Ref
			chain   []kube.Ref
			changes []report.Change
			line    int
		}{
			{web, nil, nil, 13},
			{web, nil, changed(web, "metadata.labels.a", "spec.containers[1].image"), 21},
			{web, nil, changed(web, "spec.containers[1].image", "spec.containers[1].absent"), 20},
			{web, nil, changed(web, "spec.containers[1].image", "spec.replicas"), 16},
			{web, []kube.Ref{web, pod, settings}, changed(settings, "data.b.conf"), 7},
			{service, []kube.Ref{service, web, pod}, nil, 13},
			{service, []kube.Ref{service, kube.KindDeployment.Named("shop", "web-old")}, nil, 0},
			{kube.KindNamespace.Named("", "shop"), nil, nil, 22},
			{kube.KindConfigMap.Named("other", "settings"), nil, nil, 0},
		} {
			findings := []report.Finding{{Object: c.object, Chain: c.chain}}
			Locate(files, "shop", findings, c.changes)
			if got := findings[0].Location; got.Line != c.line || (got.File == path) != (c.line > 0) {
				t.Errorf("%s, %+v: got %q", name, c, got)
			}
		}
	}
}
