package build

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/kube"
)

// renderRelease makes an app one that Helm installs.
func (w *walk) renderRelease(r *rendering, release *gitops.Release, options chart.Options) error {
	rendered, inputs, err := w.template(release, options)
	if err != nil {
		r.Inputs = digestOf(r.Inputs, inputs)
		return err
	}
	release.Manifest, release.Hooks = rendered.Manifest, rendered.Hooks
	r.Release, r.Inputs = release, inputs
	r.Objects = inNamespace(rendered.Objects, release.Namespace)
	return nil
}

// template renders a chart for the cluster. It also returns a digest of what went into that.
// The objects are the caller's own.
func (w *walk) template(release *gitops.Release, options chart.Options) (chart.Rendered, string, error) {
	w.usedCluster = true
	options.KubeVersion = cmp.Or(options.KubeVersion, w.Cluster.version)
	if w.Charts.Offline && chart.HasRemoteSchema(release.Chart) {
		options.SkipSchemaValidation = true
		w.assume("These have a schema that is on the network. Offline, their values are taken to match it",
			release.Name)
	}
	inputs := digestOfRelease(release, options)
	rendered, isKnown := w.charts[inputs]
	if !isKnown {
		options.APIVersions = append(w.apiVersions(), options.APIVersions...)
		var err error
		if rendered, err = chart.Render(release, options); err != nil {
			return rendered, inputs, fmt.Errorf("the chart does not render: %w", err)
		}
		if w.charts == nil {
			w.charts = map[string]chart.Rendered{}
		}
		w.charts[inputs] = rendered
	}
	objects := make([]*unstructured.Unstructured, len(rendered.Objects))
	for i, object := range rendered.Objects {
		objects[i] = object.DeepCopy()
	}
	rendered.Objects = objects
	return rendered, inputs, nil
}

func digestOfRelease(release *gitops.Release, options chart.Options) string {
	hash := sha256.New()
	for _, file := range release.Chart {
		fmt.Fprintf(hash, "%q %x\n", file.Name, sha256.Sum256(file.Data))
	}
	withoutChart := *release
	withoutChart.Chart = nil
	digest := digestOf(digestOf(string(hash.Sum(nil)), withoutChart), options)
	if definition := options.HelmRelease; definition != nil {
		digest = digestOf(digestOf(digest, definition.Spec.PostRenderers), definition.Spec.CommonMetadata)
		digest = digestOf(digest, definition.Namespace+"/"+definition.Name)
	}
	return digestOf(digest, options.APIVersions)
}

// apiVersions returns what a chart finds in .Capabilities.APIVersions besides Helm's own list: the stable built-in
// kinds, and the custom kinds that the cluster has, or that the revision defines or uses.
func (w *walk) apiVersions() []string {
	var versions []string
	add := func(apiVersion, kind string) { versions = append(versions, apiVersion, apiVersion+"/"+kind) }
	for kind := range scheme.Scheme.AllKnownTypes() {
		if strings.Trim(kind.Version, "0123456789") == "v" {
			add(kind.ToAPIVersionAndKind())
		}
	}
	for _, kind := range w.Cluster.contents().customKinds {
		add(kind.ToAPIVersionAndKind())
	}
	for ref, object := range w.objects {
		if ref.GroupKind().IsCustom() {
			add(object.GetAPIVersion(), ref.Kind)
		}
		if ref.Is(kube.KindCustomResourceDefinition) {
			for _, kind := range gitops.KindsDefinedBy(object.Unstructured) {
				add(kind.ToAPIVersionAndKind())
			}
		}
	}
	return versions
}
