package gitops

import (
	"fmt"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/runtime"
)

// Release is a chart with its values, under the name that Helm installs it by.
type Release struct {
	Name, Namespace string
	Chart           Chart `json:",omitempty"`
	// Values is as values files have it. Set has arguments of Helm's --set, whose integers JSON would not keep apart.
	Values map[string]any `json:",omitempty"`
	Set    []string       `json:",omitempty"`

	// Manifest and Hooks are what Helm would have stored of the release. They stand in where a cluster's own record
	// cannot be read.
	Manifest string            `json:",omitempty"`
	Hooks    []*releasev1.Hook `json:",omitempty"`
}

// MergedValues returns a copy of Values with Set applied.
func (r *Release) MergedValues() (map[string]any, error) {
	values := map[string]any{}
	if r.Values != nil {
		values = runtime.DeepCopyJSON(r.Values)
	}
	for _, assignment := range r.Set {
		if err := strvals.ParseInto(assignment, values); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	return values, nil
}

// Chart is the files of a Helm chart, with those of its dependencies below charts/.
type Chart []*archive.BufferedFile

// Load returns the chart in a form of its own for each use, since Helm alters a chart as it renders it.
func (c Chart) Load() (*chartv2.Chart, error) {
	files := make([]*archive.BufferedFile, len(c))
	for i, file := range c {
		files[i] = new(*file)
	}
	return loader.LoadFiles(files)
}
