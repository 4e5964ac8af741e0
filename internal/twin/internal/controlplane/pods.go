package controlplane

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// InformerClient returns a client for a factory that is given to SharePods. Such clients decode each pod only once.
func (c *ControlPlane) InformerClient(config *rest.Config) kubernetes.Interface {
	return c.pods.Client(config)
}

// SharePods has the pod informer of factory keep the same objects in memory as the twin's other pod informers.
// Four copies of each pod would be most of a big twin's memory, and no user of an informer may change a pod anyway.
// The pods lack their managed fields, as in upstream's own informers. The factory must not have been started.
func (c *ControlPlane) SharePods(factory informers.SharedInformerFactory) error {
	return factory.Core().V1().Pods().Informer().SetTransform(func(object any) (any, error) {
		if pod, ok := object.(*corev1.Pod); ok {
			return c.pods.Share(pod), nil
		}
		return object, nil
	})
}
