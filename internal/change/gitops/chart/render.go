package chart

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// Options says how helm template is run.
type Options struct {
	// KubeVersion and APIVersions are what the chart is told of the cluster.
	KubeVersion          string
	APIVersions          []string `json:"-"`
	SkipCRDs             bool
	SkipSchemaValidation bool
	// HelmRelease, if set, has its post-renderers run.
	HelmRelease *helmv2.HelmRelease `json:"-"`
}

// Rendered is what a chart gives.
type Rendered struct {
	Manifest string
	Hooks    []*releasev1.Hook
	// Objects has the chart's CustomResourceDefinitions, the objects of Manifest, and the hooks.
	Objects []*unstructured.Unstructured
}

// Render does what helm template does.
func Render(release *gitops.Release, options Options) (Rendered, error) {
	loaded, err := release.Chart.Load()
	if err != nil {
		return Rendered{}, err
	}
	if loaded.Metadata.Type == "library" {
		return Rendered{}, fmt.Errorf("%s is a library chart, which cannot be installed", loaded.Name())
	}
	values, err := release.MergedValues()
	if err != nil {
		return Rendered{}, err
	}
	install := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler)))
	install.DryRunStrategy = action.DryRunClient
	install.ReleaseName, install.Namespace = release.Name, release.Namespace
	install.APIVersions = options.APIVersions
	install.SkipSchemaValidation = options.SkipSchemaValidation
	if options.HelmRelease != nil {
		install.PostRenderer, install.PostRenderStrategy = PostRendererOf(options.HelmRelease, nil)
	}
	if install.KubeVersion, err = common.ParseKubeVersion(options.KubeVersion); err != nil {
		return Rendered{}, err
	}
	result, err := install.Run(loaded, values)
	if err != nil {
		return Rendered{}, err
	}
	installed := result.(*releasev1.Release) // that is the release of every chart that Chart.Load returns
	rendered := Rendered{Manifest: installed.Manifest, Hooks: installed.Hooks}

	var texts []string
	for _, crd := range loaded.CRDObjects() { // by now the chart has lost the dependencies that are switched off
		if !options.SkipCRDs {
			texts = append(texts, string(crd.File.Data))
		}
	}
	texts = append(texts, installed.Manifest)
	for _, hook := range installed.Hooks {
		texts = append(texts, hook.Manifest)
	}
	for _, text := range texts {
		file, err := manifest.Decode("the chart "+loaded.Name(), []byte(text))
		if err != nil {
			return Rendered{}, err
		}
		rendered.Objects = append(rendered.Objects, file.Objects...)
	}
	return rendered, nil
}

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"https?://`)

// HasRemoteSchema reports whether Helm would download something to check the values of a chart.
func HasRemoteSchema(files gitops.Chart) bool {
	loaded, err := files.Load()
	return err == nil && hasRemoteSchema(loaded)
}

func hasRemoteSchema(c *chartv2.Chart) bool {
	return remoteReference.Match(c.Schema) || slices.ContainsFunc(c.Dependencies(), hasRemoteSchema)
}

// MergeValues returns values with those of a values file laid over them, as a further --values does.
func MergeValues(values map[string]any, file []byte) (map[string]any, error) {
	if err := manifest.CheckAliases(file); err != nil {
		return nil, err
	}
	more, err := loader.LoadValues(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return loader.MergeMaps(maps.Clone(values), more), nil
}
