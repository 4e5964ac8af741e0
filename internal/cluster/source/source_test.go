package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

const (
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`
	service   = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}`
	oldNode   = `{apiVersion: v1, kind: Node, metadata: {name: old}, status: {nodeInfo: {kubeletVersion: v1.34.9}}}`
	newNode   = `{apiVersion: v1, kind: Node, metadata: {name: new}, status: {nodeInfo: {kubeletVersion: v1.35.1}}}`
	pod       = `{apiVersion: v1, kind: Pod, metadata: {name: web, creationTimestamp: "2026-03-01T10:00:00Z"},
  spec: {nodeName: old}, status: {phase: Running}}`
)

// write returns the path of a file that has the documents.
func write(t *testing.T, name string, documents ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t *testing.T, documents ...string) Source {
	t.Helper()
	var blocks []string
	for _, document := range documents {
		blocks = append(blocks, "# YAML, not JSON\n"+document)
	}
	src, err := Open(t.Context(), write(t, "cluster.yaml", blocks...))
	if err != nil {
		t.Fatal(err)
	}
	return src
}

func kindsIn(files []manifest.File) []string {
	var kinds []string
	for _, file := range files {
		for _, object := range file.Objects {
			kinds = append(kinds, object.GetKind())
		}
	}
	return kinds
}

func TestFilesWithoutNodesOrPodsAreManifests(t *testing.T) {
	src := open(t, configMap, service)
	if src.Copy != nil {
		t.Errorf("got a copy: %+v", src.Copy)
	}
	if diff := cmp.Diff([]string{"ConfigMap", "Service"}, kindsIn(src.Manifests)); diff != "" {
		t.Errorf("the manifests differ (-want +got):\n%s", diff)
	}
}

func TestFilesWithScheduledPodsAreADump(t *testing.T) {
	src := open(t, oldNode, newNode, pod, configMap, service)
	if src.Copy == nil {
		t.Fatal("got no copy")
	}
	// A Service with no cluster IP is useless until the API server has given it one.
	if diff := cmp.Diff([]string{"Service"}, kindsIn(src.Manifests)); diff != "" {
		t.Errorf("the manifests differ (-want +got):\n%s", diff)
	}
	if got := src.Copy.Version; got != "v1.35.1" {
		t.Errorf("the version is %s, want that of the newest kubelet", got)
	}
	if want := time.Date(2026, 3, 1, 10, 0, 1, 0, time.UTC); !src.Copy.Taken.Equal(want) {
		t.Errorf("it was taken at %s, want %s", src.Copy.Taken, want)
	}
	absent := map[kube.Kind]bool{}
	for _, gap := range src.Copy.Gaps {
		absent[gap.GroupKind()] = gap.Cause == snapshot.NoneInDump
	}
	if !absent[kube.KindSecret] || absent[kube.KindConfigMap] {
		t.Errorf("got the gaps %v, want one for Secrets and none for ConfigMaps", src.Copy.Gaps)
	}
}

func TestCSINodesAreCopiedWithTheirNodes(t *testing.T) {
	const csiNode = `{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: old}, spec: {drivers: []}}`
	src := open(t, oldNode, csiNode, configMap)
	if diff := cmp.Diff([]string{"ConfigMap"}, kindsIn(src.Manifests)); diff != "" {
		t.Errorf("the manifests differ (-want +got):\n%s", diff)
	}
}

func TestNamespacesAreAppliedFirstAndWebhooksLast(t *testing.T) {
	src := open(t,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: inject}}`,
		configMap,
		`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`)
	var got [][]string
	for _, stage := range src.Stages() {
		got = append(got, kindsIn(stage))
	}
	if diff := cmp.Diff([][]string{{"Namespace"}, {"ConfigMap"}, {"MutatingWebhookConfiguration"}}, got); diff != "" {
		t.Errorf("the stages differ (-want +got):\n%s", diff)
	}
}

func TestAnOperatorsWebhooksAreAppliedBeforeCustomResources(t *testing.T) {
	const webhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: a},
 webhooks: [{clientConfig: {service: {namespace: %s, name: a}}}]}`
	src := open(t, `{apiVersion: acme.test/v1, kind: Cache, metadata: {name: db}}`,
		fmt.Sprintf(webhook, "Validating", "other"), fmt.Sprintf(webhook, "Mutating", "ops"), configMap)
	var got [][]string
	for _, stage := range src.Stages("ops") {
		got = append(got, kindsIn(stage))
	}
	want := [][]string{{"ConfigMap", "MutatingWebhookConfiguration", "Cache"}, {"ValidatingWebhookConfiguration"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the stages differ (-want +got):\n%s", diff)
	}
}

func TestAnEmptySnapshotIsRefused(t *testing.T) {
	_, err := Open(t.Context(), write(t, "prod.snapshot"))
	if err == nil || !strings.Contains(err.Error(), "truncated") {
		t.Errorf("got the error %v", err)
	}
}
