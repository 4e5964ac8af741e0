package kubelet

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
)

func isMirror(pod *corev1.Pod) bool { return kubetypes.IsMirrorPod(pod) }

// podKey identifies a pod on its node. A static pod outlives its mirrors.
func podKey(pod *corev1.Pod) types.UID {
	if isMirror(pod) {
		return types.UID(pod.Namespace + "/" + pod.Name)
	}
	return pod.UID
}

// staticPod returns the mirror pod for a manifest on this node.
func (k *kubelet) staticPod(manifest *corev1.Pod, hash string) *corev1.Pod {
	pod := manifest.DeepCopy()
	pod.Name, pod.Namespace = pod.Name+"-"+k.name, cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	pod.Spec.NodeName = k.name
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubetypes.ConfigSourceAnnotationKey, kubetypes.FileSource)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubetypes.ConfigHashAnnotationKey, hash)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubetypes.ConfigMirrorAnnotationKey, hash)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: k.name, UID: k.node().UID, Controller: new(true)}}
	return pod
}

func (k *kubelet) createMirror(ctx context.Context, like *corev1.Pod) (*corev1.Pod, error) {
	return k.client.CoreV1().Pods(like.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: like.Name, Labels: like.Labels, Annotations: like.Annotations, OwnerReferences: like.OwnerReferences,
		},
		Spec: like.Spec,
	}, metav1.CreateOptions{})
}

// replaceMirror answers the deletion of a mirror pod with a new one, for as
// long as the Node exists. The containers are not touched.
func (w *worker) replaceMirror(ctx context.Context) {
	k := w.kubelet
	if _, err := k.fleet.nodes.Get(k.name); err != nil || !w.deleteFromAPI(ctx) {
		return
	}
	pod, err := k.createMirror(ctx, w.pod)
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Creating a mirror pod", "pod", w.pod.Name)
		return
	}
	w.pod, w.gone = pod, false
}
