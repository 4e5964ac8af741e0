// Package source describes the cluster that a twin starts as, and reads one from files.
package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cliresource "k8s.io/cli-runtime/pkg/resource"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/report"
)

// LabName is what --against calls the built-in cluster.
const LabName = "lab"

// Source is where a twin starts.
type Source struct {
	// Name is for the report.
	Name string
	// Copy is a whole cluster. Without it the twin is the built-in one.
	Copy *snapshot.Snapshot
	// Workers is how many the built-in cluster has, or 0 for the default.
	Workers int
	// Manifests are applied to the one or the other.
	Manifests []manifest.File
}

// Open reads what --against names: the built-in cluster, a snapshot, a dump, or manifests.
func Open(ctx context.Context, against string) (Source, error) {
	if against == LabName {
		return Source{Name: LabName}, nil
	}
	reader := new(manifest.Reader)
	if info, err := os.Stat(against); !manifest.IsURL(against) && (err != nil || info.IsDir()) {
		files, err := reader.Read(ctx, against, true)
		if err != nil {
			return Source{}, err
		}
		return fromFiles(against, files)
	}
	data, err := reader.Bytes(ctx, against)
	switch {
	case err != nil:
		return Source{}, err
	case len(data) == 0 && !slices.Contains(cliresource.FileExtensions, filepath.Ext(against)):
		return Source{}, fmt.Errorf("%s is empty; if it is a snapshot, it is truncated", against)
	case snapshot.IsCompressed(data):
		saved, err := snapshot.Parse(data)
		if err != nil {
			return Source{}, fmt.Errorf("%s: %w", against, err)
		}
		return Source{Name: against, Copy: saved}, nil
	}
	file, err := manifest.Decode(against, data)
	if err != nil {
		return Source{}, err
	}
	return fromFiles(against, []manifest.File{file})
}

// Namespace is the default of the context that the source was read from. It is empty for "default".
func (s Source) Namespace() string { return ptr.Deref(s.Copy, snapshot.Snapshot{}).Namespace }

// Describe says what the source is, all but its size.
func (s Source) Describe() report.Source {
	if s.Copy == nil {
		return report.Source{Name: s.Name}
	}
	return report.Source{Name: s.Name, Context: s.Copy.Context, Server: s.Copy.Server, Taken: s.Copy.Taken, Version: s.Copy.Version}
}

// Objects returns those that the source is known to have before any controller has run. The built-in cluster's are of a Kubernetes version.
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

// Stages splits the manifests into what must be applied in turn. Namespaces and
// CRDs come before their contents. Admission comes last: the rest is what
// the cluster holds already, whatever would be let in today.
func (s Source) Stages() [][]manifest.File {
	first := []string{"Namespace", "CustomResourceDefinition"}
	last := []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"}
	rest := filterObjects(s.Manifests, func(o *unstructured.Unstructured) bool {
		return !slices.Contains(first, o.GetKind()) && !slices.Contains(last, o.GetKind())
	})
	return slices.DeleteFunc([][]manifest.File{withKinds(s.Manifests, first...), rest, withKinds(s.Manifests, last...)},
		func(stage []manifest.File) bool { return len(stage) == 0 })
}

func withKinds(files []manifest.File, kinds ...string) []manifest.File {
	return filterObjects(files, func(o *unstructured.Unstructured) bool { return slices.Contains(kinds, o.GetKind()) })
}

func filterObjects(files []manifest.File, keep func(*unstructured.Unstructured) bool) []manifest.File {
	var kept []manifest.File
	for _, file := range files {
		file.Objects = slices.DeleteFunc(slices.Clone(file.Objects), func(o *unstructured.Unstructured) bool { return !keep(o) })
		if len(file.Objects) > 0 {
			kept = append(kept, file)
		}
	}
	return kept
}
