// Package source describes the cluster that a twin starts as, and reads one from files.
package source

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	cliresource "k8s.io/cli-runtime/pkg/resource"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// LabName is what --against calls the built-in cluster.
const LabName = "lab"

// Source is the cluster that a twin starts as.
type Source struct {
	// Name is what the report calls the source.
	Name string
	// Copy is a whole cluster. If it is nil the twin starts as the built-in cluster.
	Copy *snapshot.Snapshot
	// Workers is the number of worker nodes of the built-in cluster, or 0 for the default.
	Workers int
	// Manifests are applied on top of the copy or the built-in cluster.
	Manifests []manifest.File

	// decoded has the objects of a snapshot file that OpenReadOnly has read. The lists of Copy then have no items.
	decoded []snapshot.Object
}

// Open reads what --against names: the built-in cluster, a snapshot, a dump, manifests or a kustomization.
func Open(ctx context.Context, against string) (Source, error) {
	return openWith(ctx, against, func(packed []byte) (*snapshot.Snapshot, []snapshot.Object, error) {
		saved, err := snapshot.Parse(packed)
		return saved, nil, err
	})
}

// OpenReadOnly is Open for a caller that needs only ReadOnlyObjects, and starts no twin.
// It decodes a snapshot's objects as it reads them, and does not keep their text.
func OpenReadOnly(ctx context.Context, against string) (Source, error) {
	return openWith(ctx, against, snapshot.ParseReadOnly)
}

// parseFunc reads a snapshot file, and may decode its objects.
type parseFunc func(packed []byte) (*snapshot.Snapshot, []snapshot.Object, error)

func openWith(ctx context.Context, against string, parse parseFunc) (Source, error) {
	if against == LabName {
		return Source{Name: LabName}, nil
	}
	reader := new(manifest.Reader)
	info, err := os.Stat(against)
	if dir, isKustomization := kustomizationAt(against); isKustomization {
		file, err := reader.Kustomize(ctx, dir)
		return Source{Name: against, Manifests: []manifest.File{file}}, err
	}
	isOneFile := manifest.IsURL(against) || err == nil && !info.IsDir()
	if !isOneFile { // a directory or a glob
		files, err := reader.Read(ctx, against, true)
		if err != nil {
			return Source{}, err
		}
		return fromFiles(against, files)
	}
	var data []byte
	if err == nil && isLargeSnapshot(against, info) {
		data, err = os.ReadFile(against)
	} else {
		data, err = reader.Bytes(ctx, against)
	}
	switch {
	case err != nil:
		return Source{}, err
	case len(data) == 0 && !slices.Contains(cliresource.FileExtensions, filepath.Ext(against)):
		return Source{}, fmt.Errorf("%s is empty; if it is a snapshot, it is truncated", against)
	case snapshot.IsCompressed(data):
		saved, decoded, err := parse(data)
		if err != nil {
			return Source{}, fmt.Errorf("%s: %w", against, err)
		}
		return Source{Name: against, Copy: saved, decoded: decoded}, nil
	}
	file, err := manifest.Decode(against, data)
	if err != nil {
		return Source{}, err
	}
	return fromFiles(against, []manifest.File{file})
}

// maxSnapshotSize is the limit for a snapshot on disk. That of the largest clusters is past manifest.MaxInputSize.
const maxSnapshotSize = 1 << 30

// isLargeSnapshot reports whether a file is a snapshot that only maxSnapshotSize allows.
func isLargeSnapshot(path string, info fs.FileInfo) bool {
	if info.Size() <= manifest.MaxInputSize || info.Size() > maxSnapshotSize {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // read only
	return snapshot.HasHeader(file)
}

// kustomizationAt returns the directory of a kustomization that is named by that directory, or by its file.
func kustomizationAt(path string) (dir string, found bool) {
	if manifest.IsKustomization(path) && !manifest.IsURL(path) {
		return filepath.Dir(path), true
	}
	return path, manifest.KustomizationIn(path) != ""
}

// Namespace returns the default namespace of the context that the source was read from. It is empty for "default".
func (s Source) Namespace() string { return ptr.Deref(s.Copy, snapshot.Snapshot{}).Namespace }

// Fingerprints returns those of the values that a copy's Secrets had, or nil if the source has none.
func (s Source) Fingerprints() *snapshot.Fingerprints {
	return ptr.Deref(s.Copy, snapshot.Snapshot{}).Fingerprints
}

// Describe returns what a report says of the source, except for its size.
func (s Source) Describe() report.Source {
	if s.Copy == nil {
		return report.Source{Name: s.Name}
	}
	return report.Source{
		Name:    s.Name,
		Context: s.Copy.Context,
		Server:  s.Copy.Server,
		Taken:   s.Copy.Taken,
		Version: s.Copy.Version,
	}
}

// Objects returns the objects that the source is known to have before any controller has run.
// If it is the built-in cluster, that is at the given Kubernetes version.
func (s Source) Objects(version string) (objects []snapshot.Object, err error) {
	files := s.Manifests
	if s.Copy != nil {
		objects, err = s.Copy.Objects()
	} else {
		var system manifest.File
		system, err = builtin.SystemObjects()
		files = append(slices.Clip(files), system)
		for _, m := range builtin.Nodes(version, s.Workers) {
			objects = append(objects, snapshot.NewObject(m.Node))
		}
	}
	for _, file := range files {
		for _, o := range file.Objects {
			objects = append(objects, snapshot.Object{Type: snapshot.TypeOf(o), Value: o})
		}
	}
	return objects, err
}

// ReadOnlyObjects returns the objects of the source's copy, which it must have, as Snapshot.ReadOnlyObjects does.
func (s Source) ReadOnlyObjects() ([]snapshot.Object, error) {
	if s.decoded != nil {
		return slices.Clone(s.decoded), nil
	}
	return s.Copy.ReadOnlyObjects()
}

// Stages splits the manifests into groups that must be applied in turn. Namespaces and CustomResourceDefinitions come
// before their contents. Webhooks come last: the cluster already holds the rest, whatever they would admit today.
//
// An operator that runs for real may need its webhooks to start, and its webhooks must see its resources. So the
// webhooks in operatorNamespaces come with the rest, and the custom resources then come after those.
func (s Source) Stages(operatorNamespaces ...string) [][]manifest.File {
	isFirst := func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Namespace" || o.GetKind() == "CustomResourceDefinition"
	}
	isWebhook := func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "ValidatingWebhookConfiguration" || o.GetKind() == "MutatingWebhookConfiguration"
	}
	isEarlyWebhook := func(o *unstructured.Unstructured) bool {
		return isWebhook(o) && callsInto(o, operatorNamespaces)
	}
	isLateWebhook := func(o *unstructured.Unstructured) bool { return isWebhook(o) && !isEarlyWebhook(o) }
	isLateCustom := func(o *unstructured.Unstructured) bool {
		return len(operatorNamespaces) > 0 && kube.IsCustomGroup(o.GroupVersionKind().Group)
	}
	rest := filterObjects(s.Manifests, func(o *unstructured.Unstructured) bool {
		return !isFirst(o) && !isWebhook(o) && !isLateCustom(o)
	})
	stages := [][]manifest.File{
		filterObjects(s.Manifests, isFirst),
		slices.Concat(rest, filterObjects(s.Manifests, isEarlyWebhook), filterObjects(s.Manifests, isLateCustom)),
		filterObjects(s.Manifests, isLateWebhook),
	}
	return kube.Filter(stages, func(stage []manifest.File) bool { return len(stage) > 0 })
}

// callsInto reports whether a webhook of a configuration has its Service in one of some namespaces.
func callsInto(configuration *unstructured.Unstructured, namespaces []string) bool {
	// Both kinds of configuration have these fields. kubectl reports one that is malformed.
	var typed admissionregistrationv1.ValidatingWebhookConfiguration
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(configuration.Object, &typed)
	return slices.ContainsFunc(kube.WebhooksIn(&typed), func(webhook kube.Webhook) bool {
		return slices.Contains(namespaces, webhook.Service().Namespace)
	})
}

// withKinds returns the files with only their objects of some kinds.
func withKinds(files []manifest.File, kinds ...string) []manifest.File {
	return filterObjects(files, func(o *unstructured.Unstructured) bool { return slices.Contains(kinds, o.GetKind()) })
}

// filterObjects returns the files with only the objects that keep accepts. It drops the files that are left empty.
func filterObjects(files []manifest.File, keep func(*unstructured.Unstructured) bool) []manifest.File {
	var kept []manifest.File
	for _, file := range files {
		file.Objects = kube.Filter(file.Objects, keep)
		if len(file.Objects) > 0 {
			kept = append(kept, file)
		}
	}
	return kept
}
