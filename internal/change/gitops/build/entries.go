package build

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file finds and renders what is below the paths of the command line.

type entryKind int

const (
	manifestFile entryKind = iota
	kustomizationDir
	chartDir
)

// entry is a file or a directory that can be applied by itself.
type entry struct {
	kind entryKind
	name string
	// keyFile is a file that whatever uses the entry must read.
	keyFile string
	// path is the path on the command line that the entry is at or below.
	path string
}

// findEntries lists the entries at or below some paths. It passes over hidden files, and paths that do not exist.
func findEntries(files *tree.Tree, paths []string) ([]*entry, error) {
	var entries []*entry
	add := func(e entry) {
		if !slices.ContainsFunc(entries, func(other *entry) bool { return other.name == e.name }) {
			entries = append(entries, &e)
		}
	}
	for _, path := range paths {
		if manifest.IsKustomization(path) || filepath.Base(path) == chartutil.ChartfileName {
			path = filepath.Dir(path)
		}
		info, err := os.Stat(files.Path(path))
		if err != nil {
			continue
		}
		if !info.IsDir() {
			kind := manifestFile
			if chart.IsAt(files, path) {
				kind = chartDir
			}
			add(entry{kind: kind, name: path, keyFile: path, path: path})
			continue
		}
		err = files.Walk(path, func(name string, found fs.DirEntry) error {
			isHidden := name != path && strings.HasPrefix(found.Name(), ".")
			kustomization := manifest.KustomizationIn(files.Path(name))
			switch {
			case isHidden:
			case kustomization != "":
				add(entry{kind: kustomizationDir, name: name, keyFile: files.Name(kustomization), path: path})
			case files.Has(filepath.Join(name, chartutil.ChartfileName)):
				keyFile := filepath.Join(name, chartutil.ChartfileName)
				add(entry{kind: chartDir, name: name, keyFile: keyFile, path: path})
			case found.IsDir():
				return nil
			case hasManifestExtension(name):
				add(entry{kind: manifestFile, name: name, keyFile: name, path: path})
			}
			if found.IsDir() {
				return filepath.SkipDir
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func hasManifestExtension(name string) bool {
	return slices.Contains(resource.FileExtensions, filepath.Ext(name))
}

// renderEntry gives an app the objects of one entry.
func (w *walk) renderEntry(r *rendering, e *entry) (err error) {
	var objects []*unstructured.Unstructured
	switch {
	case e.kind == chartDir:
		return w.renderChartEntry(r, e)
	case e.kind == kustomizationDir && e.name != e.path && isComponent(r.reader, e.keyFile):
	case e.kind == kustomizationDir:
		r.Dir = e.name
		objects, err = w.kustomizeObjects(r.reader, e.name, nil)
	case e.name == e.path:
		objects, err = readManifests(r.reader, e.name)
	default:
		objects, err = readIfManifests(r.reader, e.name)
	}
	r.Objects = inNamespace(objects, w.Namespace)
	return err
}

var componentKind = regexp.MustCompile(`(?m)^kind: *["']?Component\b`)

// isComponent reports whether a kustomization is only ever a part of another.
func isComponent(reader *tree.Reader, name string) bool {
	data, _ := reader.Read(name) // Kustomize will report a file that cannot be read
	return componentKind.Match(data)
}

// renderChartEntry makes an app of a chart, as helm upgrade --install would.
func (w *walk) renderChartEntry(r *rendering, e *entry) error {
	release := &gitops.Release{Name: w.Release, Namespace: w.Namespace, Set: w.Set}
	r.Ref = gitops.KindRelease.Named(w.Namespace, cmp.Or(w.Release, filepath.Base(e.name)))
	var err error
	if release.Chart, err = w.Charts.Load(r.reader, e.name); err != nil {
		return err
	}
	loaded, err := release.Chart.Load()
	if err != nil || loaded.Metadata.Type == "library" && e.name != e.path {
		return err
	}
	release.Name = cmp.Or(release.Name, loaded.Name())
	r.Ref.Name = release.Name
	for _, file := range w.ValuesFiles {
		if file.Outside != nil {
			release.Values, err = chart.MergeValues(release.Values, file.Outside)
		} else if w.files.Has(file.Name) { // otherwise only the other revision has it
			release.Values, err = mergeValuesFile(release.Values, r.reader, file.Name)
		}
		if err != nil {
			return fmt.Errorf("--values: %w", err)
		}
	}
	return w.renderRelease(r, release, chart.Options{})
}

func mergeValuesFile(values map[string]any, reader *tree.Reader, name string) (map[string]any, error) {
	data, err := reader.Read(name)
	if err != nil {
		return nil, err
	}
	if values, err = chart.MergeValues(values, data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return values, nil
}

func readManifests(reader *tree.Reader, name string) ([]*unstructured.Unstructured, error) {
	data, err := reader.Read(name)
	if err != nil {
		return nil, err
	}
	file, err := manifest.Decode(name, data)
	return file.Objects, err
}

// These match the keys of an object at the top of a YAML document, and its type at the start of JSON or of flow style.
var (
	typeKey     = regexp.MustCompile(`(?m)^(apiVersion|kind):`)
	metadataKey = regexp.MustCompile(`(?m)^(metadata|items):`)
	typeInFlow  = regexp.MustCompile(`(\A|\n---)\s*{\s*"?(apiVersion|kind)"?\s*:`)
)

// readIfManifests is readManifests, but a file that was never meant for a cluster has no objects. A values file is one.
// So is the configuration of a tool, which has a kind of its own and no metadata.
func readIfManifests(reader *tree.Reader, name string) ([]*unstructured.Unstructured, error) {
	data, err := reader.Read(name)
	if err != nil {
		return nil, err
	}
	file, err := manifest.Decode(name, data)
	if err != nil {
		text, _ := io.ReadAll(manifest.NewTextReader(data)) // the decoder replaces what it cannot read
		if typeKey.Match(text) && metadataKey.Match(text) || typeInFlow.Match(text) {
			return nil, err
		}
	}
	return kube.Filter(file.Objects, func(object *unstructured.Unstructured) bool {
		return object.Object["metadata"] != nil || scheme.Scheme.Recognizes(object.GroupVersionKind())
	}), nil
}

// inNamespace gives a namespace to the objects that name none. The API server ignores that of a cluster-scoped one.
func inNamespace(objects []*unstructured.Unstructured, namespace string) []*unstructured.Unstructured {
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
	}
	return objects
}
