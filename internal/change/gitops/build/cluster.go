package build

import (
	"cmp"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
)

// Cluster is what rendering is told of the cluster.
type Cluster struct {
	// version is that of Kubernetes.
	version string
	// contents reads the source, the first time that it is called.
	contents func() clusterContents
}

type clusterContents struct {
	// customKinds has the kinds that CustomResourceDefinitions add.
	customKinds []schema.GroupVersionKind
	// objects has those that an app may refer to.
	objects map[kube.Ref]*unstructured.Unstructured
}

// ClusterOf describes a source. If version is set, that takes the place of the source's own.
func ClusterOf(src source.Source, version string) Cluster {
	return Cluster{
		version: cmp.Or(version, src.Describe().Version, release.Embedded),
		contents: sync.OnceValue(func() clusterContents {
			contents := clusterContents{objects: map[kube.Ref]*unstructured.Unstructured{}}
			objects, _ := src.Objects(release.Embedded) // the twin reports a source that is malformed
			for _, object := range objects {
				contents.add(object)
			}
			return contents
		}),
	}
}

func (c *clusterContents) add(object snapshot.Object) {
	ref := object.Ref()
	if !ref.Is(kube.KindConfigMap, kube.KindSecret, kube.KindCustomResourceDefinition) && !gitops.IsFollowed(ref) {
		return
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.Value)
	if err != nil {
		return
	}
	generic := &unstructured.Unstructured{Object: fields}
	generic.SetGroupVersionKind(object.Type.GroupVersionKind())
	if ref.Is(kube.KindCustomResourceDefinition) {
		c.customKinds = append(c.customKinds, gitops.KindsDefinedBy(generic)...)
	} else {
		c.objects[ref] = generic
	}
}
