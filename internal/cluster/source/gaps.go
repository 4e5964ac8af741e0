package source

import (
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

func namespaced(group, version, kind string) snapshot.Type {
	t := clusterWide(group, version, kind)
	t.Namespaced = true
	return t
}

func clusterWide(group, version, kind string) snapshot.Type {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return snapshot.Type{Group: group, Version: version, Resource: resource.Resource, Kind: kind}
}

// significantTypes has the types that can decide a verdict, so it matters if a dump has no object of one.
var significantTypes = []snapshot.Type{
	clusterWide("", "v1", "Node"),
	clusterWide("", "v1", "Namespace"),
	clusterWide("", "v1", "PersistentVolume"),
	namespaced("", "v1", "Pod"),
	namespaced("", "v1", "Service"),
	namespaced("", "v1", "ServiceAccount"),
	namespaced("", "v1", "ConfigMap"),
	namespaced("", "v1", "Secret"),
	namespaced("", "v1", "PersistentVolumeClaim"),
	namespaced("", "v1", "ResourceQuota"),
	namespaced("", "v1", "LimitRange"),
	namespaced("apps", "v1", "Deployment"),
	namespaced("apps", "v1", "ReplicaSet"),
	namespaced("apps", "v1", "StatefulSet"),
	namespaced("apps", "v1", "DaemonSet"),
	namespaced("batch", "v1", "Job"),
	namespaced("batch", "v1", "CronJob"),
	namespaced("policy", "v1", "PodDisruptionBudget"),
	namespaced("autoscaling", "v2", "HorizontalPodAutoscaler"),
	clusterWide("storage.k8s.io", "v1", "StorageClass"),
	clusterWide("scheduling.k8s.io", "v1", "PriorityClass"),
	clusterWide("node.k8s.io", "v1", "RuntimeClass"),
	clusterWide("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding"),
	clusterWide("admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration"),
	clusterWide("apiextensions.k8s.io", "v1", "CustomResourceDefinition"),
	clusterWide("apiregistration.k8s.io", "v1", "APIService"),
}

// clusterInfoKinds has the significant kinds that kubectl cluster-info dump saves, in a directory for each namespace.
// See k8s.io/kubectl/pkg/cmd/clusterinfo/clusterinfo_dump.go.
var clusterInfoKinds = []string{"Pod", "Service", "Deployment", "ReplicaSet", "DaemonSet"}

// dumpGaps returns a gap for each significant type that a dump has no object of, or has only for some namespaces.
func dumpGaps(files []manifest.File) snapshot.Gaps {
	dumped := clusterInfoNamespaces(files)
	isClusterInfo := len(dumped) > 0
	// Only --all-namespaces dumps these two, which every cluster has and nobody asks for.
	allNamespaces := slices.Contains(dumped, metav1.NamespacePublic) &&
		slices.Contains(dumped, corev1.NamespaceNodeLease)
	var gaps snapshot.Gaps
	for _, t := range significantTypes {
		hasNone := len(withKinds(files, t.Kind)) == 0
		switch {
		case isClusterInfo && slices.Contains(clusterInfoKinds, t.Kind):
			if !allNamespaces {
				gaps = append(gaps, snapshot.Gap{Type: t, Cause: snapshot.OmittedFromDump, ReadIn: dumped})
			}
		case hasNone && isClusterInfo:
			gaps = append(gaps, snapshot.Gap{Type: t, Cause: snapshot.OmittedFromDump})
		case hasNone:
			gaps = append(gaps, snapshot.Gap{Type: t, Cause: snapshot.NoneInDump})
		}
	}
	return gaps
}

// clusterInfoNamespaces returns the namespaces in the output of kubectl cluster-info dump, and nil for other files.
// It knows that output by a file name that nobody else uses.
func clusterInfoNamespaces(files []manifest.File) []string {
	var namespaces []string
	for _, file := range files {
		if strings.HasPrefix(filepath.Base(file.Name), "replication-controllers.") {
			namespaces = append(namespaces, filepath.Base(filepath.Dir(file.Name)))
		}
	}
	return namespaces
}
