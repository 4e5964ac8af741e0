package build

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/sourceignore"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// notInArtifacts has the patterns of the files that Flux leaves out of a repository, such as .sops.yaml.
var notInArtifacts = strings.ReplaceAll(sourceignore.ExcludeCI+","+sourceignore.ExcludeExtra, ",", "\n")

// renderKustomization follows internal/controller in github.com/fluxcd/kustomize-controller.
func (w *walk) renderKustomization(r *rendering) error {
	definition, err := gitops.Decode[kustomizev1.Kustomization](r.Definition)
	if err != nil {
		return err
	}
	spec := definition.Spec
	r.Destination = cmp.Or(clusterOf(spec.KubeConfig), r.Destination)
	named := spec.SourceRef
	source := fluxSource(named.Kind, cmp.Or(named.Namespace, definition.Namespace), named.Name)
	reader, dir, err := w.openFluxSource(r, source, spec.Path)
	if err != nil {
		return err
	}
	if !reader.Has(dir) {
		return fmt.Errorf("its path %s does not exist", spec.Path)
	}
	generator := fluxkustomize.NewGenerator(reader.Root, *r.Definition)
	if manifest.KustomizationIn(reader.Path(dir)) == "" { // Flux then lists the directory's files
		generator = fluxkustomize.NewGeneratorWithIgnore(reader.Root, notInArtifacts, *r.Definition)
	}
	kustomization, _, _, err := generator.GenerateManifest(reader.Path(dir))
	if err != nil {
		reader.ReadAll(dir)
		return manifest.WithoutQuotedInput(err)
	}
	text, err := w.kustomize(reader, dir, kustomization)
	if err == nil && spec.PostBuild != nil {
		text, err = w.substitute(r, definition, text)
	}
	if err != nil {
		return err
	}
	file, err := manifest.Decode(dir, text)
	if err != nil {
		return err
	}
	if spec.CommonMetadata != nil {
		ssautils.SetCommonMetadata(file.Objects, spec.CommonMetadata.Labels, spec.CommonMetadata.Annotations)
	}
	r.Objects, r.Inputs, r.Dir = file.Objects, "", dir
	return nil
}

// clusterOf names the cluster that a Kustomization or a HelmRelease has a kubeconfig for, as App.Destination does.
func clusterOf(kubeconfig *fluxmeta.KubeConfigReference) string {
	switch {
	case kubeconfig == nil:
		return ""
	case kubeconfig.SecretRef != nil:
		return kubeconfig.SecretRef.Name
	case kubeconfig.ConfigMapRef != nil:
		return kubeconfig.ConfigMapRef.Name
	}
	return ""
}

// substitute replaces the variables in the objects of a Kustomization.
func (w *walk) substitute(r *rendering, definition *kustomizev1.Kustomization, text []byte) ([]byte, error) {
	resources, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
	if err != nil {
		return nil, manifest.WithoutQuotedInput(err)
	}
	settings := w.settingsClientFor(r)
	variables, err := fluxkustomize.LoadVariables(w.ctx, settings, *r.Definition)
	if err != nil {
		return nil, settings.explain(err)
	}
	for _, from := range definition.Spec.PostBuild.SubstituteFrom {
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			if from.Kind == kube.KindSecret.Kind && bytes.Contains(text, []byte("${"+name)) {
				w.noteEncrypted(r, kube.KindSecret.Named(definition.Namespace, from.Name), name)
			}
		}
	}

	strategy := definition.GetSubstituteStrategy()
	always := fluxkustomize.SubstituteWithAlways(strategy == kustomizev1.SubstituteStrategyAlways)
	substituteIn := func(object *resource.Resource, isStrict bool) error {
		strict := fluxkustomize.SubstituteWithStrict(isStrict)
		_, err := fluxkustomize.SubstituteVariables(w.ctx, settings, *r.Definition, object, always, strict)
		return err
	}
	var result bytes.Buffer
	for _, object := range resources {
		name := object.GetKind() + " " + object.GetName()
		if unset := substituteIn(object, true); unset != nil {
			if err := substituteIn(object, false); err != nil {
				return nil, fmt.Errorf("%s: %w", name, manifest.WithoutQuotedInput(err))
			}
			r.Doubt = cmp.Or(r.Doubt, fmt.Sprintf("Flux 2.9 and later apply none of it, and earlier versions put "+
				"nothing in the variable's place, as was done here. %s: %v", name, unset))
		}
		result.WriteString("---\n" + object.MustYaml())
	}
	return result.Bytes(), nil
}
