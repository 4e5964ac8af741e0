package gitops

import (
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/kube"
)

// These kinds define an app. The first two are no objects of Kubernetes: they stand for a path on the command line.
var (
	KindPath           = kube.Kind{Kind: "Path"}
	KindRelease        = kube.Kind{Kind: "Release"}
	KindApplication    = kube.Kind{Group: "argoproj.io", Kind: "Application"}
	KindApplicationSet = kube.Kind{Group: "argoproj.io", Kind: "ApplicationSet"}
	KindKustomization  = kube.Kind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	KindHelmRelease    = kube.Kind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
)

// These kinds tell Flux where files and charts come from.
var (
	KindGitRepository  = kube.Kind{Group: "source.toolkit.fluxcd.io", Kind: "GitRepository"}
	KindHelmRepository = kube.Kind{Group: "source.toolkit.fluxcd.io", Kind: "HelmRepository"}
	KindOCIRepository  = kube.Kind{Group: "source.toolkit.fluxcd.io", Kind: "OCIRepository"}
	KindHelmChart      = kube.Kind{Group: "source.toolkit.fluxcd.io", Kind: "HelmChart"}
	// An ArtifactGenerator makes an ExternalArtifact of some files of other sources.
	KindArtifactGenerator = kube.Kind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}
	KindExternalArtifact  = kube.Kind{Group: "source.toolkit.fluxcd.io", Kind: "ExternalArtifact"}
)

// App is a set of objects that one tool keeps as Git has them. The kind of its Ref says which tool that is.
type App struct {
	Ref kube.Ref
	// Definition is the object that Ref names, and Parent is the app that has it. Both are zero for a path.
	Definition *unstructured.Unstructured `json:",omitempty"`
	Parent     kube.Ref                   `json:",omitzero"`
	// Destination names the cluster that the objects go to. It is empty for the one in which the tool runs.
	Destination string `json:",omitempty"`

	// Objects has what the app renders to. That of an ApplicationSet is Applications.
	Objects []*unstructured.Unstructured `json:",omitempty"`
	// Release is set if Helm installs the objects.
	Release *Release `json:",omitempty"`
	// Unrendered says why the objects are not known. It is empty if they are.
	Unrendered string `json:",omitempty"`
	// Inputs is a digest of all that the objects are made from. It is set if they cannot be compared themselves.
	Inputs string `json:",omitempty"`
	// EncryptedInputs is a digest of the encrypted values that the objects are made from, if there are any.
	EncryptedInputs string `json:",omitempty"`

	// Dir is the directory of its kustomization, if it has one. Files has the files that were read for it.
	// Both are paths from the root of the repository.
	Dir   string   `json:"-"`
	Files []string `json:"-"`
	// Related has the files of the apps whose objects it refers to, such as a ConfigMap with its values.
	Related []string `json:"-"`
	// IgnoreRules is a digest of the rules by which Flux leaves files out of its source, if there are any.
	IgnoreRules string `json:"-"`
	// Doubt, if set, says why the tool may refuse to apply the objects.
	Doubt string `json:"-"`
	// Assumed has what was assumed to render it, in sentences without their full stops.
	Assumed []string `json:"-"`
}

// RendersAs reports whether two revisions of an app give the same objects.
func (a *App) RendersAs(other *App) bool {
	if a.Inputs != "" || other.Inputs != "" { // a chart may render differently each time
		return a.Inputs == other.Inputs
	}
	return reflect.DeepEqual(a.Objects, other.Objects)
}

// IsDefinedAs reports whether two revisions of an app have the same definition.
func (a *App) IsDefinedAs(other *App) bool { return reflect.DeepEqual(a.Definition, other.Definition) }

// Apps is the apps of one revision, with each parent before its children.
type Apps []*App

// Find returns the app of that name, or nil.
func (apps Apps) Find(ref kube.Ref) *App {
	for _, app := range apps {
		if app.Ref == ref {
			return app
		}
	}
	return nil
}

// DefinesApp reports whether an object is one by which Argo CD or Flux is told of an app.
func DefinesApp(object kube.Ref) bool {
	return object.Is(KindApplication, KindApplicationSet, KindKustomization, KindHelmRelease)
}

// IsFollowed reports whether kubedry itself does what Argo CD or Flux would do with an object.
func IsFollowed(object kube.Ref) bool {
	return DefinesApp(object) ||
		object.Is(KindGitRepository, KindHelmRepository, KindOCIRepository, KindHelmChart, KindArtifactGenerator)
}

// Decode returns an object as the type T, without the fields that T lacks.
func Decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	data, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is malformed: %w", kube.RefOf(object), err)
	}
	return typed, nil
}

// KindsDefinedBy returns the kind that a CustomResourceDefinition adds, in each version that it serves.
func KindsDefinedBy(crd *unstructured.Unstructured) []schema.GroupVersionKind {
	kind := schema.GroupKind{
		Group: kube.StringField(crd, "spec", "group"), Kind: kube.StringField(crd, "spec", "names", "kind"),
	}
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions") // its schemas are large
	versions, _ := field.([]any)
	var kinds []schema.GroupVersionKind
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["served"] == true {
			kinds = append(kinds, kind.WithVersion(fmt.Sprint(version["name"])))
		}
	}
	return kinds
}
