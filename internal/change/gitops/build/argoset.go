package build

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file follows applicationset/generators in github.com/argoproj/argo-cd.

// parameters is what a generator gives for one Application. It is nested, as Go templates get it.
type parameters = map[string]any

// setRenderer makes the Applications of one ApplicationSet.
type setRenderer struct {
	*walk
	app *rendering
	templater
}

func (w *walk) renderApplicationSet(r *rendering) error {
	set, err := gitops.Decode[gitops.ApplicationSet](r.Definition)
	if err != nil {
		return err
	}
	s := setRenderer{w, r, templater{isGo: set.Spec.GoTemplate, options: set.Spec.GoTemplateOptions}}
	var applications []*unstructured.Unstructured
	for _, generator := range set.Spec.Generators {
		all, ownTemplate, err := s.generate(generator)
		if err != nil {
			return err
		}
		for _, given := range all {
			application, err := s.application(set, loader.MergeMaps(set.Spec.Template, ownTemplate), given)
			if err != nil {
				return fmt.Errorf("its template: %w", err)
			}
			isTaken := func(other *unstructured.Unstructured) bool { return other.GetName() == application.GetName() }
			if slices.ContainsFunc(applications, isTaken) {
				return fmt.Errorf("it makes two Applications with the name %s", application.GetName())
			}
			applications = append(applications, application)
		}
	}
	r.Objects, r.Inputs = applications, ""
	return nil
}

func (s setRenderer) application(
	set *gitops.ApplicationSet, template map[string]any, given parameters,
) (*unstructured.Unstructured, error) {
	filled, err := s.fillIn(template, given)
	if err != nil {
		return nil, err
	}
	patchText, err := s.fill(set.Spec.TemplatePatch, given)
	if err != nil {
		return nil, err
	}
	var patch map[string]any
	if err := yaml.Unmarshal([]byte(patchText), &patch); err != nil {
		return nil, err
	}
	fields, _ := filled.(map[string]any)
	application := &unstructured.Unstructured{Object: loader.MergeMaps(fields, patch)}
	application.SetAPIVersion("argoproj.io/v1alpha1")
	application.SetKind(gitops.KindApplication.Kind)
	application.SetNamespace(set.Namespace)
	if !set.Spec.SyncPolicy.PreserveResourcesOnDeletion && len(application.GetFinalizers()) == 0 {
		application.SetFinalizers([]string{gitops.ResourcesFinalizer})
	}
	return application, nil
}

// generate returns the parameters of a generator, and the template that it lays over that of the set.
func (s setRenderer) generate(g gitops.Generator) (all []parameters, template map[string]any, err error) {
	switch {
	case g.List != nil:
		template = g.List.Template
		err = yaml.Unmarshal([]byte(g.List.ElementsYAML), &all)
		all = append(slices.Clone(g.List.Elements), all...)
	case g.Git != nil:
		template = g.Git.Template
		all, err = s.fromGit(g.Git)
	case g.Matrix != nil && len(g.Matrix.Generators) == 2:
		template = g.Matrix.Template
		all, err = s.combine(g.Matrix.Generators[0], g.Matrix.Generators[1])
	default:
		err = gitops.Unsupported("it has another generator than list, git and a matrix of those")
	}
	if err != nil || g.Selector == nil {
		return all, template, err
	}
	selector, err := metav1.LabelSelectorAsSelector(g.Selector)
	if err != nil {
		return nil, nil, fmt.Errorf("a generator's selector: %w", err)
	}
	return kube.Filter(all, func(p parameters) bool { return selector.Matches(labels.Set(flatten(p))) }), template, nil
}

// combine returns each set of parameters of one generator together with each of another, which may use the first's.
func (s setRenderer) combine(first, second json.RawMessage) ([]parameters, error) {
	outer, err := s.generateWith(first, nil)
	if err != nil {
		return nil, err
	}
	var all []parameters
	for _, one := range outer {
		inner, err := s.generateWith(second, one)
		if err != nil {
			return nil, err
		}
		for _, other := range inner {
			all = append(all, loader.MergeMaps(other, one))
		}
	}
	return all, nil
}

func (s setRenderer) generateWith(text json.RawMessage, given parameters) ([]parameters, error) {
	var generator gitops.Generator
	var fields any
	err := json.Unmarshal(text, &fields)
	if err == nil && given != nil {
		fields, err = s.fillIn(fields, given)
	}
	text, _ = json.Marshal(fields) // what was decoded can be encoded
	if err = cmp.Or(err, json.Unmarshal(text, &generator)); err != nil {
		return nil, fmt.Errorf("a generator of its matrix: %w", err)
	}
	all, _, err := s.generate(generator)
	return all, err
}

func (s setRenderer) fromGit(g *gitops.GitGenerator) ([]parameters, error) {
	patterns := slices.Concat(g.Directories, g.Files)
	if len(patterns) == 0 {
		return nil, nil
	}
	fixed, _, _ := strings.Cut(patterns[0].Path, "*")
	reader, err := s.readerOf(s.app, gitSource{g.RepoURL, g.Revision, path.Dir(fixed)})
	if err != nil {
		return nil, err
	}
	var all []parameters
	err = reader.Tree.Walk(".", func(name string, entry fs.DirEntry) error {
		switch {
		case name == ".":
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir() && isIncluded(g.Directories, name, matchesSegments) && hasFiles(reader.Tree, name):
			all = append(all, withPath(parameters{}, g.PathParamPrefix, name, ""))
		case !entry.IsDir() && isIncluded(g.Files, name, matches):
			inFile, err := parametersIn(reader, name)
			for _, given := range inFile {
				all = append(all, withPath(given, g.PathParamPrefix, path.Dir(name), entry.Name()))
			}
			return err
		}
		return nil
	})
	for _, given := range all {
		values := parameters{}
		for key, value := range g.Values {
			filled, fillErr := s.fill(value, given)
			values[key], err = filled, cmp.Or(err, fillErr)
		}
		maps.Copy(given, loader.MergeMaps(given, parameters{"values": values}))
	}
	return all, err
}

func matchesSegments(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
	return matched
}

// isIncluded reports whether a pattern includes a path, and none excludes it.
func isIncluded(patterns []gitops.PathPattern, name string, match func(pattern, name string) bool) bool {
	matching := kube.Filter(patterns, func(p gitops.PathPattern) bool { return match(p.Path, name) })
	return len(matching) > 0 && !slices.ContainsFunc(matching, func(p gitops.PathPattern) bool { return p.Exclude })
}

// hasFiles reports whether Git would have a directory. A working tree may keep one whose files have all been removed.
func hasFiles(files *tree.Tree, dir string) (found bool) {
	_ = files.Walk(dir, func(_ string, entry fs.DirEntry) error {
		if found = !entry.IsDir(); found {
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

// parametersIn reads a file that has one set of parameters, or a list of them.
func parametersIn(reader *tree.Reader, name string) ([]parameters, error) {
	data, err := reader.Read(name)
	if err != nil {
		return nil, err
	}
	one, list := parameters{}, []parameters{}
	if yaml.Unmarshal(data, &one) == nil {
		return []parameters{one}, nil
	}
	if err := yaml.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return list, nil
}

// withPath adds the parameters that describe a directory, and a file in it if that has a name.
func withPath(given parameters, prefix, dir, file string) parameters {
	described := parameters{
		"path": dir, "segments": strings.Split(dir, "/"),
		"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir)),
	}
	if file != "" {
		described["filename"], described["filenameNormalized"] = file, normalize(file)
	}
	added := parameters{"path": described}
	if prefix != "" {
		added = parameters{prefix: added}
	}
	return loader.MergeMaps(given, added)
}
