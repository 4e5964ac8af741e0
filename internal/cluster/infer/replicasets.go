package infer

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferReplicaSets adds the ReplicaSets that link Deployments to their pods. Without them each Deployment would
// start a second set of pods.
func (c *Result) inferReplicaSets() {
	inferred := map[kube.Ref]*appsv1.ReplicaSet{}
	for _, pod := range snapshot.All[*corev1.Pod](c.Objects) {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		ref := kube.OwnerRef(pod.Namespace, *owner)
		if c.mayBeUnread(ref) {
			c.markOmittedFromDump(ref.GroupKind())
			if deployment, ok := c.index[kube.WorkloadOf(pod)].(*appsv1.Deployment); ok {
				inferred[ref] = emptyReplicaSet(deployment, pod, owner)
				c.addImplied(inferred[ref])
			}
		}
		if rs := inferred[ref]; rs != nil && pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) {
			*rs.Spec.Replicas++
		}
	}
}

// emptyReplicaSet returns the ReplicaSet of a Deployment that a pod names as its owner, with 0 replicas.
func emptyReplicaSet(deployment *appsv1.Deployment, pod *corev1.Pod, owner *metav1.OwnerReference) *appsv1.ReplicaSet {
	const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	template := *deployment.Spec.Template.DeepCopy()
	metav1.SetMetaDataLabel(&template.ObjectMeta, hashLabel, pod.Labels[hashLabel])
	controller := metav1.NewControllerRef(deployment, deployment.GroupVersionKind())
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       pod.Namespace,
			Name:            owner.Name,
			UID:             owner.UID,
			Labels:          template.Labels,
			OwnerReferences: []metav1.OwnerReference{*controller},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(0)),
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
			Template: template,
		},
	}
}
