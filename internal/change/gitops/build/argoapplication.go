package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file and those beside it follow reposerver/repository/repository.go in github.com/argoproj/argo-cd.

// argoSource is one source of an Application that is being rendered.
type argoSource struct {
	gitops.ApplicationSource
	app *gitops.Application
	// reader is nil for a chart from a chart repository.
	reader *tree.Reader
}

func (w *walk) renderApplication(r *rendering) error {
	app, err := gitops.Decode[gitops.Application](r.Definition)
	if err != nil {
		return err
	}
	r.Destination = cmp.Or(app.Spec.Destination.Cluster(), r.Destination)
	if len(app.Spec.Sources) == 0 && app.Spec.Source != nil {
		app.Spec.Sources = append(app.Spec.Sources, *app.Spec.Source)
	}
	switch {
	case app.Spec.SourceHydrator != nil:
		return gitops.Unsupported("it uses the source hydrator, which kubedry does not have")
	case len(app.Spec.Sources) == 0:
		return errors.New("it has no source")
	}
	var objects []*unstructured.Unstructured
	var failure error
	for _, source := range app.Spec.Sources { // all are tried, so that the inputs of one that fails are known
		more, err := w.renderArgoSource(r, argoSource{ApplicationSource: source, app: app})
		objects, failure = append(objects, more...), cmp.Or(failure, err)
	}
	if failure != nil {
		return failure
	}
	r.Objects, r.Inputs = lastOfEach(inNamespace(objects, app.Spec.Destination.Namespace)), ""
	return nil
}

// lastOfEach returns objects without those that a later one replaces. A hook may have only a generateName.
func lastOfEach(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	last := map[kube.Ref]*unstructured.Unstructured{}
	for _, object := range objects {
		last[kube.RefOf(object)] = object
	}
	return kube.Filter(objects, func(object *unstructured.Unstructured) bool {
		return object.GetName() == "" || last[kube.RefOf(object)] == object
	})
}

func (w *walk) renderArgoSource(r *rendering, s argoSource) (_ []*unstructured.Unstructured, err error) {
	switch {
	case s.Chart != "" || strings.HasPrefix(s.RepoURL, "oci://") && (s.Helm != nil || s.Path == "."):
		return w.renderArgoChart(r, s)
	case strings.HasPrefix(s.RepoURL, "oci://"):
		return nil, gitops.Unsupported("its files come from the image %s, which kubedry does not read", s.RepoURL)
	case s.Path == "" && s.Ref != "":
		return nil, nil
	}
	if s.reader, err = w.readerOf(r, gitSource{s.RepoURL, s.TargetRevision, s.Path}); err != nil {
		return nil, err
	}
	s.Path = filepath.Join(".", s.Path)
	if !s.reader.Has(s.Path) {
		return nil, fmt.Errorf("its path %s does not exist", s.Path)
	}
	if err := s.applyOverrides(); err != nil {
		return nil, err
	}
	isExplicit := s.Helm != nil || s.Kustomize != nil || s.Directory != nil
	switch {
	case s.Plugin != nil:
		s.reader.ReadAll(s.Path)
		return nil, gitops.Unsupported("it needs a plugin of Argo CD, and kubedry runs none")
	case s.Kustomize != nil || !isExplicit && manifest.KustomizationIn(s.reader.Path(s.Path)) != "":
		r.Dir = s.Path
		return w.renderArgoKustomization(s)
	case s.Helm != nil || !isExplicit && chart.IsAt(s.reader.Tree, s.Path):
		return w.renderArgoChart(r, s)
	}
	return s.readDirectory()
}

// applyOverrides merges into a source the files by which a directory overrides it. Argo CD Image Updater writes those.
func (s *argoSource) applyOverrides() error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + s.app.Name + ".yaml"} {
		name = filepath.Join(s.Path, name)
		if !s.reader.Has(name) {
			continue
		}
		merged, _ := json.Marshal(s.ApplicationSource) // what was decoded can be encoded
		var overridden gitops.ApplicationSource
		patch, err := s.reader.Read(name)
		if err == nil {
			patch, err = yaml.YAMLToJSON(patch)
		}
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err = cmp.Or(err, json.Unmarshal(merged, &overridden)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.Helm, s.Kustomize, s.Directory = overridden.Helm, overridden.Kustomize, overridden.Directory
		s.Plugin = overridden.Plugin
	}
	return nil
}

// expand replaces the variables that Argo CD offers in a source's settings. Any other becomes empty.
func (s *argoSource) expand(text string) string {
	variables := map[string]string{
		"ARGOCD_APP_NAME":                   s.app.Name,
		"ARGOCD_APP_NAMESPACE":              s.app.Spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           s.app.Spec.Project,
		"ARGOCD_APP_SOURCE_PATH":            s.Path,
		"ARGOCD_APP_SOURCE_REPO_URL":        s.RepoURL,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
		"$":                                 "$",
	}
	return os.Expand(text, func(name string) string {
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") { // the commit of the merge does not exist yet
			return "placeholder"
		}
		return variables[name]
	})
}

func (s *argoSource) readDirectory() ([]*unstructured.Unstructured, error) {
	options := cmp.Or(s.Directory, new(gitops.DirectorySource))
	var names []string
	err := s.reader.Tree.Walk(s.Path, func(name string, entry fs.DirEntry) error {
		relative, _ := filepath.Rel(s.Path, name) // it is below that
		switch {
		case entry.IsDir() && name != s.Path && !options.Recurse:
			return filepath.SkipDir
		case entry.IsDir(), matches(options.Exclude, relative), !matches(cmp.Or(options.Include, "*"), relative):
		case hasManifestExtension(name) || filepath.Ext(name) == ".jsonnet":
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(names, func(name string) bool { return filepath.Ext(name) == ".jsonnet" }) {
		s.reader.ReadAll(s.Path)
		return nil, gitops.Unsupported("it has Jsonnet, which kubedry does not evaluate")
	}
	var objects []*unstructured.Unstructured
	var failure error
	for _, name := range names {
		if data, _ := s.reader.Read(name); !bytes.Contains(data, []byte("+argocd:skip-file-rendering")) {
			more, err := readIfManifests(s.reader, name)
			objects, failure = append(objects, more...), cmp.Or(failure, err)
		}
	}
	return objects, failure
}

// matches reports whether a path matches a pattern in which * also matches a slash. A malformed one matches nothing.
func matches(pattern, path string) bool {
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(path)
}
