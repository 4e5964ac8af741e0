package gitops

import (
	"cmp"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"

	"github.com/kubedry/kubedry/internal/kube/argocd"
)

// This file has the parts of Argo CD's objects that a plan reads. They follow pkg/apis/application/v1alpha1 in
// github.com/argoproj/argo-cd, which cannot be imported with the twin's versions of Go and Kubernetes.

// Application is Argo CD's Application.
type Application struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Project           string              `json:"project"`
		Source            *ApplicationSource  `json:"source"`
		Sources           []ApplicationSource `json:"sources"`
		SourceHydrator    *json.RawMessage    `json:"sourceHydrator"`
		Destination       Destination         `json:"destination"`
		SyncPolicy        SyncPolicy          `json:"syncPolicy"`
		IgnoreDifferences []argocd.IgnoreRule `json:"ignoreDifferences"`
	} `json:"spec"`
	Status struct {
		Resources []struct {
			Group           string `json:"group"`
			Version         string `json:"version"`
			Kind            string `json:"kind"`
			Namespace       string `json:"namespace"`
			Name            string `json:"name"`
			RequiresPruning bool   `json:"requiresPruning"`
		} `json:"resources"`
	} `json:"status"`
}

// Destination is the cluster and the default namespace of an Application.
type Destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// InCluster is Argo CD's name for the cluster in which it runs.
const InCluster = "in-cluster"

// Cluster names the cluster as App.Destination does.
func (d Destination) Cluster() string { return ClusterNamed(cmp.Or(d.Name, d.Server)) }

// ClusterNamed returns the App.Destination for the name or the address of a cluster.
func ClusterNamed(name string) string {
	if name == InCluster || name == "https://kubernetes.default.svc" {
		return ""
	}
	return name
}

// SyncPolicy says when and how an Application is synced.
type SyncPolicy struct {
	// Automated is nil if a person starts each sync.
	Automated                *Automated `json:"automated"`
	SyncOptions              []string   `json:"syncOptions"`
	ManagedNamespaceMetadata *struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"managedNamespaceMetadata"`
}

// Automated has the options of an Application that syncs by itself.
type Automated struct {
	Enabled    *bool `json:"enabled"`
	Prune      bool  `json:"prune"`
	AllowEmpty bool  `json:"allowEmpty"`
}

// PruningApplication returns an Application that syncs and prunes by itself, and has no other settings.
func PruningApplication() *Application {
	app := new(Application)
	app.Spec.SyncPolicy.Automated = &Automated{Prune: true, AllowEmpty: true}
	return app
}

// ApplicationSource is one place that an Application's objects come from.
type ApplicationSource struct {
	RepoURL        string `json:"repoURL,omitempty"`
	TargetRevision string `json:"targetRevision,omitempty"`
	Path           string `json:"path,omitempty"`
	Chart          string `json:"chart,omitempty"`
	// Ref is the name by which other sources use the values files of this one.
	Ref string `json:"ref,omitempty"`

	Helm      *HelmSource      `json:"helm,omitempty"`
	Kustomize *KustomizeSource `json:"kustomize,omitempty"`
	Directory *DirectorySource `json:"directory,omitempty"`
	Plugin    *json.RawMessage `json:"plugin,omitempty"`
}

// HelmSource has the options of helm template.
type HelmSource struct {
	ReleaseName             string          `json:"releaseName"`
	Namespace               string          `json:"namespace"`
	ValueFiles              []string        `json:"valueFiles"`
	IgnoreMissingValueFiles bool            `json:"ignoreMissingValueFiles"`
	Values                  string          `json:"values"`
	ValuesObject            json.RawMessage `json:"valuesObject,omitempty"`
	Parameters              []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
	SkipCRDs             bool     `json:"skipCrds"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation"`
	KubeVersion          string   `json:"kubeVersion"`
	APIVersions          []string `json:"apiVersions"`
}

// KustomizeSource has the edits that Argo CD makes to a kustomization before it builds that.
type KustomizeSource struct {
	NamePrefix            string            `json:"namePrefix"`
	NameSuffix            string            `json:"nameSuffix"`
	Namespace             string            `json:"namespace"`
	Images                []string          `json:"images"`
	CommonLabels          map[string]string `json:"commonLabels"`
	LabelWithoutSelector  bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates bool              `json:"labelIncludeTemplates"`
	CommonAnnotations     map[string]string `json:"commonAnnotations"`
	Replicas              []struct {
		Name  string      `json:"name"`
		Count json.Number `json:"count"`
	} `json:"replicas"`
	Patches                 []kustomizetypes.Patch `json:"patches"`
	Components              []string               `json:"components"`
	IgnoreMissingComponents bool                   `json:"ignoreMissingComponents"`
}

// DirectorySource says which files of a directory are manifests.
type DirectorySource struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
}

// ApplicationSet is Argo CD's ApplicationSet.
type ApplicationSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		GoTemplate        bool           `json:"goTemplate"`
		GoTemplateOptions []string       `json:"goTemplateOptions"`
		Generators        []Generator    `json:"generators"`
		Template          map[string]any `json:"template"`
		TemplatePatch     string         `json:"templatePatch"`
		SyncPolicy        struct {
			PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
			ApplicationsSync            string `json:"applicationsSync"`
		} `json:"syncPolicy"`
	} `json:"spec"`
}

// Generator gives an ApplicationSet one set of parameters for each Application. A generator of any other type than
// these has none of them set.
type Generator struct {
	List *struct {
		Elements     []map[string]any `json:"elements"`
		ElementsYAML string           `json:"elementsYaml"`
		Template     map[string]any   `json:"template"`
	} `json:"list"`
	Git    *GitGenerator `json:"git"`
	Matrix *struct {
		Generators []json.RawMessage `json:"generators"`
		Template   map[string]any    `json:"template"`
	} `json:"matrix"`
	Selector *metav1.LabelSelector `json:"selector"`
}

// GitGenerator gives parameters for each directory, or for each file, that matches a pattern.
type GitGenerator struct {
	RepoURL         string            `json:"repoURL"`
	Revision        string            `json:"revision"`
	Directories     []PathPattern     `json:"directories"`
	Files           []PathPattern     `json:"files"`
	PathParamPrefix string            `json:"pathParamPrefix"`
	Values          map[string]string `json:"values"`
	Template        map[string]any    `json:"template"`
}

// PathPattern includes or excludes the paths that match it.
type PathPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// ResourcesFinalizer has Argo CD delete the objects of an Application together with it. It may have a suffix.
const ResourcesFinalizer = "resources-finalizer.argocd.argoproj.io"
