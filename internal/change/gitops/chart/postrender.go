package chart

import (
	"bytes"
	"cmp"
	"encoding/json"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/postrenderer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// PostRendererOf returns what Flux does to a chart's objects before Helm applies them: see internal/postrender in
// github.com/fluxcd/helm-controller. The definition is nil for a release that is not Flux's.
// If last is set, it may then edit each object.
func PostRendererOf(
	definition *helmv2.HelmRelease, last func(*unstructured.Unstructured),
) (postrenderer.PostRenderer, action.PostRenderStrategy) {
	strategy := action.PostRenderStrategyCombined
	if definition != nil {
		strategy = cmp.Or(action.PostRenderStrategy(definition.GetPostRenderStrategy()), strategy)
	}
	return postRenderer{definition, last}, strategy
}

type postRenderer struct {
	definition *helmv2.HelmRelease
	last       func(*unstructured.Unstructured)
}

func (p postRenderer) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	text, err := p.kustomized(rendered.Bytes())
	if err != nil {
		return nil, err
	}
	file, err := manifest.Decode("the chart", text)
	if err != nil {
		return nil, err
	}
	if len(file.Objects) == 0 {
		return bytes.NewBufferString("# no objects\n"), nil // Helm takes empty output for a failure
	}
	p.label(file.Objects)
	for _, object := range file.Objects {
		if p.last != nil {
			p.last(object)
		}
	}
	result, err := ssautils.ObjectsToYAML(file.Objects)
	return bytes.NewBufferString(result), err
}

func (p postRenderer) kustomized(text []byte) ([]byte, error) {
	if p.definition == nil {
		return text, nil
	}
	for _, step := range p.definition.Spec.PostRenderers {
		if step.Kustomize == nil {
			continue
		}
		// Flux's patches and images have the same JSON as Kustomize's.
		kustomization, err := json.Marshal(struct {
			*helmv2.Kustomize
			Resources []string `json:"resources"`
		}{step.Kustomize, []string{"chart.yaml"}})
		if err != nil {
			return nil, err
		}
		files := filesys.MakeFsInMemory()
		err = cmp.Or(files.WriteFile("/kustomization.yaml", kustomization), files.WriteFile("/chart.yaml", text))
		if err != nil {
			return nil, err
		}
		if text, err = manifest.BuildKustomization(files, "/"); err != nil {
			return nil, err
		}
	}
	return text, nil
}

func (p postRenderer) label(objects []*unstructured.Unstructured) {
	if p.definition == nil {
		return
	}
	if common := p.definition.Spec.CommonMetadata; common != nil {
		ssautils.SetCommonMetadata(objects, common.Labels, common.Annotations)
	}
	ssautils.SetCommonMetadata(objects, map[string]string{
		helmv2.GroupVersion.Group + "/name":      p.definition.Name,
		helmv2.GroupVersion.Group + "/namespace": p.definition.Namespace,
	}, nil)
}
