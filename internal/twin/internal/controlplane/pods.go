package controlplane

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
)

// SharePods has a factory that is not started yet keep the same pods in memory as the others, none of which may change
// one anyway. Four copies of each would be most of a big twin's memory. As upstream's do, they lack their managed fields.
func (c *ControlPlane) SharePods(factory informers.SharedInformerFactory) error {
	return factory.Core().V1().Pods().Informer().SetTransform(func(obj any) (any, error) {
		if pod, ok := obj.(*corev1.Pod); ok {
			return c.pods.Share(pod), nil
		}
		return obj, nil
	})
}
