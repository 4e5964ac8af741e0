package standin

import (
	"slices"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
)

// installation is a well-known controller in the cluster, such as cert-manager or Karpenter.
// It is recognised by a Deployment whose name or app label is the controller's name or ends in it.
type installation struct {
	name        string
	deployments appslisters.DeploymentLister
	// seen is set once its Deployment has been seen, so that deleting the Deployment stops the controller.
	seen atomic.Bool
}

func newInstallation(factory informers.SharedInformerFactory, name string) *installation {
	deployments := factory.Apps().V1().Deployments()
	i := &installation{name: name, deployments: deployments.Lister()}
	onEvent(deployments.Informer(), func(deployment *appsv1.Deployment, event watch.EventType) {
		if event == watch.Added && i.matches(deployment) {
			i.seen.Store(true)
		}
	})
	return i
}

func (i *installation) matches(deployment *appsv1.Deployment) bool {
	names := []string{deployment.Name, deployment.Labels["app"], deployment.Labels["app.kubernetes.io/name"]}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == i.name || strings.HasSuffix(name, "-"+i.name)
	})
}

// readyDeployment returns the controller's Deployment if that has a ready pod, and otherwise nil.
func (i *installation) readyDeployment() *appsv1.Deployment {
	deployments, _ := i.deployments.List(labels.Everything()) // a lister never fails
	for _, deployment := range deployments {
		if deployment.Status.ReadyReplicas > 0 && i.matches(deployment) {
			return deployment
		}
	}
	return nil
}

// isRunning reports whether the controller is at work. One with no Deployment may run outside the cluster,
// as the clouds' do, and is taken to be at work if hasLeftTraces says so.
func (i *installation) isRunning(hasLeftTraces func() bool) bool {
	if i.readyDeployment() != nil {
		return true
	}
	return !i.seen.Load() && hasLeftTraces()
}
