package behaviour

import (
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"

	"github.com/kubedry/kubedry/internal/kube"
)

// step is a step of a container's life. Different parts of a pod decide whether each step works.
type step int

const (
	pulling step = iota
	running
)

// fingerprint returns the part of a pod's spec that bears on one step of a container.
func fingerprint(pod *corev1.Pod, c *corev1.Container, at step) string {
	if at == pulling {
		return fmt.Sprint(c.Image, c.ImagePullPolicy, pod.Spec.ImagePullSecrets)
	}
	// Each pod has a token volume with a name of its own, and each pod of a StatefulSet has claims of its own.
	c = c.DeepCopy()
	c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
		return kube.IsTokenVolume(m.Name)
	})
	references := slices.DeleteFunc(kube.PodReferences(&pod.Spec), func(r kube.PodReference) bool {
		return r.Kind == kube.KindPersistentVolumeClaim
	})
	return fmt.Sprint(c, pod.Spec.SecurityContext, references)
}

// configDigest returns a digest of the present content of the ConfigMaps and Secrets that bear on one step of a pod's
// containers. Only the imagePullSecrets bear on a pull.
func (s *observations) configDigest(pod *corev1.Pod, at step) string {
	digest, spec := sha256.New(), &pod.Spec
	if at == pulling {
		spec = &corev1.PodSpec{ImagePullSecrets: spec.ImagePullSecrets}
	}
	for _, ref := range kube.PodReferences(spec) {
		switch {
		case ref.Key != "": // the object that has the key is a reference too
		case ref.Name == rootcacertpublisher.RootCACertConfigMapName: // the twin writes its own certificate there
		case ref.Kind == kube.KindConfigMap:
			if configMap, err := s.ConfigMaps.ConfigMaps(pod.Namespace).Get(ref.Name); err == nil {
				fmt.Fprint(digest, configMap.Name, configMap.Data, configMap.BinaryData)
			}
		case ref.Kind == kube.KindSecret:
			if secret, err := s.Secrets.Secrets(pod.Namespace).Get(ref.Name); err == nil {
				fmt.Fprint(digest, secret.Name, secret.Data)
			}
		}
	}
	return string(digest.Sum(nil))
}

// sameRevision reports whether a controller made two pods from one template. A webhook may still have made their specs
// differ.
func sameRevision(a, b *corev1.Pod) bool {
	ownerA, ownerB := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	return ownerA != nil && ownerB != nil && ownerA.UID == ownerB.UID &&
		a.Labels[appsv1.ControllerRevisionHashLabelKey] == b.Labels[appsv1.ControllerRevisionHashLabelKey]
}
