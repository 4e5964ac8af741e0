// Package source describes the cluster that a twin starts as.
package source

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/manifest"
)

// LabName is what --against calls the built-in cluster.
const LabName = "lab"

// Source is where a twin starts.
type Source struct {
	// Name is for the report.
	Name string
	// Manifests are applied to the built-in cluster.
	Manifests []manifest.File
}

// Open reads what --against names: the built-in cluster, or a manifest file or directory.
func Open(ctx context.Context, against string) (Source, error) {
	if against == LabName {
		return Source{Name: LabName}, nil
	}
	files, err := new(manifest.Reader).Read(ctx, against, true)
	if err != nil {
		return Source{}, err
	}
	if len(only(files, "Node")) > 0 {
		return Source{}, fmt.Errorf("%s has Nodes, which makes it a dump of a whole cluster, and those cannot be loaded", against)
	}
	return Source{Name: against, Manifests: files}, nil
}

// Stages splits the manifests into what must be applied in turn. Namespaces and
// CRDs come before their contents. Admission comes last: the rest is what
// the cluster holds already, whatever would be let in today.
func (s Source) Stages() [][]manifest.File {
	first := []string{"Namespace", "CustomResourceDefinition"}
	last := []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"}
	rest := filter(s.Manifests, func(kind string) bool { return !slices.Contains(first, kind) && !slices.Contains(last, kind) })
	return slices.DeleteFunc([][]manifest.File{only(s.Manifests, first...), rest, only(s.Manifests, last...)},
		func(stage []manifest.File) bool { return len(stage) == 0 })
}

func only(files []manifest.File, kinds ...string) []manifest.File {
	return filter(files, func(kind string) bool { return slices.Contains(kinds, kind) })
}

func filter(files []manifest.File, keep func(kind string) bool) []manifest.File {
	var kept []manifest.File
	for _, file := range files {
		file.Objects = slices.DeleteFunc(slices.Clone(file.Objects), func(o *unstructured.Unstructured) bool { return !keep(o.GetKind()) })
		if len(file.Objects) > 0 {
			kept = append(kept, file)
		}
	}
	return kept
}
