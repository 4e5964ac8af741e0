package build

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	fluxchartutil "github.com/fluxcd/pkg/chartutil"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/kube"
)

// renderHelmRelease follows internal/controller/helmrelease_controller.go in github.com/fluxcd/helm-controller.
func (w *walk) renderHelmRelease(r *rendering) error {
	definition, err := gitops.Decode[helmv2.HelmRelease](r.Definition)
	if err != nil {
		return err
	}
	r.Destination = cmp.Or(clusterOf(definition.Spec.KubeConfig), r.Destination)
	release := &gitops.Release{
		Name: shortened(definition.GetReleaseName()), Namespace: definition.GetReleaseNamespace(),
	}
	// Both are tried, so that all the inputs of a release that fails are known.
	var chartErr, valuesErr error
	release.Values, valuesErr = w.valuesOfRelease(r, definition)
	release.Chart, chartErr = w.chartOfRelease(r, definition)
	if err := cmp.Or(chartErr, valuesErr); err != nil {
		return err
	}
	return w.renderRelease(r, release, chart.Options{
		HelmRelease:          definition,
		SkipCRDs:             definition.GetInstall().CRDs == helmv2.Skip,
		SkipSchemaValidation: definition.GetUpgrade().DisableSchemaValidation,
	})
}

// shortened returns a name that Helm takes, as helm-controller's ShortenName does.
func shortened(name string) string {
	const longest, hashLength = 53, 12
	if len(name) <= longest {
		return name
	}
	hash := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:longest-hashLength-1], hash[:hashLength/2])
}

func (w *walk) valuesOfRelease(r *rendering, definition *helmv2.HelmRelease) (map[string]any, error) {
	settings, references := w.settingsClientFor(r), definition.Spec.ValuesFrom
	values, err := fluxchartutil.ChartValuesFromReferences(
		w.ctx, logr.Discard(), settings, definition.Namespace, definition.GetValues(), references...)
	for _, from := range references {
		if from.Kind == kube.KindSecret.Kind {
			w.noteEncrypted(r, kube.KindSecret.Named(definition.Namespace, from.Name), from.GetValuesKey())
		}
	}
	if failed, is := errors.AsType[*fluxchartutil.ErrValuesReference](err); is && failed.Kind == kube.KindSecret.Kind &&
		errors.Is(err, fluxchartutil.ErrValuesDataRead) {
		return nil, gitops.Unavailable("its values are in the Secret %s, of which only a placeholder is known",
			failed.Name)
	}
	if err != nil {
		return nil, settings.explain(err)
	}
	if slices.ContainsFunc(references, func(from fluxmeta.ValuesReference) bool { return from.Kind == "Secret" }) {
		r.Assumed = append(r.Assumed,
			"These take values from a Secret, and get placeholders unless Git has it in the clear")
	}
	return chart.MergeValues(nil, mustYAML(values)) // which leaves only the types that JSON has
}

func mustYAML(values map[string]any) []byte {
	text, _ := yaml.Marshal(values) // what was decoded can be encoded
	return text
}

func (w *walk) chartOfRelease(r *rendering, definition *helmv2.HelmRelease) (gitops.Chart, error) {
	if template := definition.Spec.Chart; template != nil {
		spec := template.Spec
		return w.chartOf(r, template.GetNamespace(definition.Namespace), sourcev1.HelmChartSpec{
			Chart: spec.Chart, Version: spec.Version, ReconcileStrategy: spec.ReconcileStrategy,
			ValuesFiles: spec.ValuesFiles, IgnoreMissingValuesFiles: spec.IgnoreMissingValuesFiles,
			SourceRef: sourcev1.LocalHelmChartSourceReference{Kind: spec.SourceRef.Kind, Name: spec.SourceRef.Name},
		})
	}
	named := definition.Spec.ChartRef
	if named == nil {
		return nil, errors.New("it has neither spec.chart nor spec.chartRef")
	}
	source := fluxSource(named.Kind, cmp.Or(named.Namespace, definition.Namespace), named.Name)
	switch source.GroupKind() {
	case gitops.KindHelmChart:
		helmChart, err := lookUpAs[sourcev1.HelmChart](w, r, source)
		if err != nil {
			return nil, err
		}
		return w.chartOf(r, source.Namespace, helmChart.Spec)
	case gitops.KindOCIRepository:
		repository, err := lookUpAs[sourcev1.OCIRepository](w, r, source)
		if err != nil {
			return nil, err
		}
		address := chart.Address{Repository: repository.Spec.URL, Version: "latest"}
		address.PlainHTTP = repository.Spec.Insecure
		if ref := repository.Spec.Reference; ref != nil {
			address.Version = cmp.Or(ref.Digest, ref.SemVer, ref.Tag, address.Version) // in Flux's order of precedence
		}
		return w.Charts.Fetch(address)
	case gitops.KindExternalArtifact:
		reader, dir, err := w.openFluxSource(r, source, ".")
		if err != nil {
			return nil, err
		}
		return w.Charts.Load(reader, dir)
	}
	return nil, gitops.Unsupported("its chart comes from %s, which kubedry does not read", source)
}

// chartOf returns the chart that source-controller would make for a HelmChart.
func (w *walk) chartOf(r *rendering, namespace string, spec sourcev1.HelmChartSpec) (gitops.Chart, error) {
	source := fluxSource(spec.SourceRef.Kind, namespace, spec.SourceRef.Name)
	if source.Is(gitops.KindHelmRepository) {
		repository, err := lookUpAs[sourcev1.HelmRepository](w, r, source)
		if err != nil {
			return nil, err
		}
		files, err := w.Charts.Fetch(chart.Address{
			Repository: repository.Spec.URL, PlainHTTP: repository.Spec.Insecure,
			Name: spec.Chart, Version: spec.Version,
		})
		if err != nil {
			return nil, err
		}
		return withValuesFiles(files, spec, func(name string) ([]byte, error) { return fileOf(files, name) })
	}
	reader, dir, err := w.openFluxSource(r, source, spec.Chart)
	if err != nil {
		return nil, err
	}
	files, err := w.Charts.Load(reader, dir)
	if err != nil {
		return nil, err
	}
	if spec.ReconcileStrategy != sourcev1.ReconcileStrategyRevision {
		r.Assumed = append(r.Assumed, "Flux takes an edited chart from Git only with a new version in Chart.yaml. "+
			"These are rehearsed as they will be then")
	}
	return withValuesFiles(files, spec, reader.Read)
}

func fileOf(files gitops.Chart, name string) ([]byte, error) {
	for _, file := range files {
		if file.Name == path.Clean(name) {
			return file.Data, nil
		}
	}
	return nil, fmt.Errorf("the chart has no file %s", name)
}

// withValuesFiles returns a chart whose own values are replaced by those of a HelmChart's valuesFiles, if it has any.
func withValuesFiles(
	files gitops.Chart, spec sourcev1.HelmChartSpec, read func(name string) ([]byte, error),
) (gitops.Chart, error) {
	if len(spec.ValuesFiles) == 0 {
		return files, nil
	}
	var values map[string]any
	for _, name := range spec.ValuesFiles {
		data, err := read(name)
		if err != nil && spec.IgnoreMissingValuesFiles {
			continue
		}
		if err == nil {
			values, err = chart.MergeValues(values, data)
		}
		if err != nil {
			return nil, fmt.Errorf("its values file %s: %w", name, err)
		}
	}
	others := kube.Filter(files, func(file *archive.BufferedFile) bool { return file.Name != chartutil.ValuesfileName })
	return append(others, &archive.BufferedFile{Name: chartutil.ValuesfileName, Data: mustYAML(values)}), nil
}
