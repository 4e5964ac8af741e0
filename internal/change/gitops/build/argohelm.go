package build

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
)

// renderArgoChart renders a source as Argo CD does, with helm template. Helm keeps no release of it.
func (w *walk) renderArgoChart(r *rendering, s argoSource) ([]*unstructured.Unstructured, error) {
	options := cmp.Or(s.Helm, new(gitops.HelmSource))
	release := &gitops.Release{
		Name:      cmp.Or(options.ReleaseName, s.app.Name),
		Namespace: cmp.Or(options.Namespace, s.app.Spec.Destination.Namespace, "default"),
	}
	var chartErr, valuesErr error
	if s.reader != nil {
		release.Chart, chartErr = w.Charts.Load(s.reader, s.Path)
	} else {
		address := chart.Address{Repository: s.RepoURL, Name: s.Chart, Version: s.TargetRevision}
		if !strings.Contains(address.Repository, "://") {
			address.Repository = "oci://" + address.Repository
		}
		release.Chart, chartErr = w.Charts.Fetch(address)
	}
	// The values are read even so, since they are among the inputs of a source that fails.
	release.Values, valuesErr = w.argoValues(r, s, options, release.Chart)
	if err := cmp.Or(chartErr, valuesErr); err != nil {
		return nil, err
	}
	rendered, _, err := w.template(release, chart.Options{
		KubeVersion: options.KubeVersion, APIVersions: options.APIVersions,
		SkipCRDs: options.SkipCRDs, SkipSchemaValidation: options.SkipSchemaValidation,
	})
	return rendered.Objects, err
}

// argoValues merges a source's values in Argo CD's order: its files, its inline values, and its parameters.
func (w *walk) argoValues(
	r *rendering, s argoSource, options *gitops.HelmSource, files gitops.Chart,
) (map[string]any, error) {
	values := map[string]any{}
	var failure error
	for _, name := range options.ValueFiles {
		contents, err := w.readArgoFiles(r, s, name, files)
		if len(contents) == 0 && err == nil && !options.IgnoreMissingValueFiles {
			err = fs.ErrNotExist
		}
		for _, content := range contents {
			if err == nil {
				values, err = chart.MergeValues(values, content)
			}
		}
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("its values file %s: %w", name, err))
		}
	}
	if failure != nil {
		return nil, failure
	}
	inline := []byte(options.Values)
	if len(options.ValuesObject) > 0 {
		inline = options.ValuesObject
	}
	values, err := chart.MergeValues(values, inline)
	if err != nil {
		return nil, fmt.Errorf("its values: %w", err)
	}
	for _, parameter := range options.Parameters {
		parse := strvals.ParseInto
		if parameter.ForceString {
			parse = strvals.ParseIntoString
		}
		if err := parse(parameter.Name+"="+withEscapedCommas(s.expand(parameter.Value)), values); err != nil {
			return nil, fmt.Errorf("its parameter %s: %w", parameter.Name, err)
		}
	}
	for _, parameter := range options.FileParameters {
		contents, err := w.readArgoFiles(r, s, parameter.Path, files)
		if err == nil && len(contents) != 1 {
			err = fs.ErrNotExist
		}
		if err == nil {
			err = strvals.ParseLiteralInto(parameter.Name+"="+string(contents[0]), values)
		}
		if err != nil {
			return nil, fmt.Errorf("its file parameter %s: %w", parameter.Path, err)
		}
	}
	return values, nil
}

var comma = regexp.MustCompile(`\\?,`)

// withEscapedCommas keeps --set from splitting a value, unless that is a list in braces.
func withEscapedCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return comma.ReplaceAllLiteralString(value, `\,`)
}

// readArgoFiles returns the files that a source names by a path or a pattern. That starts at the chart, at the root
// of the repository if it starts with a slash, or at the root of another source if it starts with $REF/.
func (w *walk) readArgoFiles(r *rendering, s argoSource, name string, files gitops.Chart) ([][]byte, error) {
	reader, dir := s.reader, s.Path
	ref, rest, _ := strings.Cut(name, "/")
	isReferred := func(other gitops.ApplicationSource) bool { return "$"+other.Ref == ref }
	if i := slices.IndexFunc(s.app.Spec.Sources, isReferred); i >= 0 {
		other := s.app.Spec.Sources[i]
		name, dir = s.expand(rest), "."
		var err error
		if reader, err = w.readerOf(r, gitSource{other.RepoURL, other.TargetRevision, filepath.Dir(name)}); err != nil {
			return nil, err
		}
	} else if name = s.expand(name); filepath.IsAbs(name) {
		dir = "."
	}
	if strings.Contains(name, "://") {
		return nil, gitops.Unsupported("it is at an address, which kubedry does not read")
	}
	if reader == nil {
		if content, err := fileOf(files, name); err == nil {
			return [][]byte{content}, nil
		}
		return nil, nil
	}
	paths, err := filepath.Glob(reader.Path(filepath.Join(dir, name)))
	var contents [][]byte
	for _, path := range paths {
		content, readErr := reader.ReadFile(path)
		contents, err = append(contents, content), cmp.Or(err, readErr)
	}
	return contents, err
}
