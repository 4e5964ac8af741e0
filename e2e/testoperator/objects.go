package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/kubedry/kubedry/e2e/testoperator/api/v1"
)

// versionAnnotation is on the pod template, so a new version of the operator restarts every Cache's pods.
const versionAnnotation = "test.kubedry.dev/operator-version"

func podLabels(cache *v1.Cache) map[string]string {
	return map[string]string{"test.kubedry.dev/cache": cache.Name}
}

// registration is a ConfigMap that tells clients where a Cache is. It has no owner, so the finalizer deletes it.
func registration(cache *v1.Cache) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: cache.Namespace, Name: cache.Name + "-registration"},
		Data:       map[string]string{"service": cache.Name},
	}
}

func (r *reconciler) register(ctx context.Context, cache *v1.Cache) error {
	wanted := registration(cache)
	err := r.uncached.Get(ctx, client.ObjectKeyFromObject(wanted), &corev1.ConfigMap{})
	if apierrors.IsNotFound(err) {
		return r.Create(ctx, wanted)
	}
	return err
}

func (r *reconciler) syncService(ctx context.Context, cache *v1.Cache) error {
	service := &corev1.Service{}
	return r.syncOwned(ctx, cache, service, func() {
		service.Spec.ClusterIP = corev1.ClusterIPNone
		service.Spec.Selector = podLabels(cache)
		service.Spec.Ports = []corev1.ServicePort{
			{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(80)},
		}
	})
}

func (r *reconciler) syncStatefulSet(ctx context.Context, cache *v1.Cache) (*appsv1.StatefulSet, error) {
	set, spec := &appsv1.StatefulSet{}, withDefaults(cache.Spec)
	return set, r.syncOwned(ctx, cache, set, func() {
		set.Spec.Replicas = spec.Replicas
		set.Spec.ServiceName = cache.Name
		set.Spec.Selector = &metav1.LabelSelector{MatchLabels: podLabels(cache)}
		set.Spec.Template.Labels = podLabels(cache)
		metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, versionAnnotation, r.version)

		pod := &set.Spec.Template.Spec
		if len(pod.Containers) == 0 {
			pod.Containers = []corev1.Container{{Name: "cache", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}
		}
		container := &pod.Containers[0]
		container.Image = spec.Image
		pod.Volumes, container.VolumeMounts = nil, nil
		if spec.MountSecret != "" {
			secret := &corev1.SecretVolumeSource{SecretName: spec.MountSecret, DefaultMode: new(int32(0o444))}
			pod.Volumes = []corev1.Volume{{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: secret}}}
			container.VolumeMounts = []corev1.VolumeMount{{Name: "secret", MountPath: "/etc/cache"}}
		}
	})
}

// syncOwned reads the object of a Cache's name, calls edit, and writes the object if it is new or differs.
// So edit must keep the values that the API server fills in.
func (r *reconciler) syncOwned(ctx context.Context, cache *v1.Cache, object client.Object, edit func()) error {
	object.SetNamespace(cache.Namespace)
	object.SetName(cache.Name)
	_, err := controllerutil.CreateOrPatch(ctx, r.Client, object, func() error {
		edit()
		return controllerutil.SetControllerReference(cache, object, r.Scheme())
	})
	return err
}

func isRolledOut(set *appsv1.StatefulSet) bool {
	wanted, status := *set.Spec.Replicas, set.Status
	return status.ObservedGeneration == set.Generation &&
		status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted
}
