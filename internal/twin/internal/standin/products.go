package standin

import (
	"slices"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"
)

// product is a well-known controller, by the name that its Deployment has or ends in.
type product struct {
	name        string
	deployments appslisters.DeploymentLister
	// installed is set once its Deployment has been seen, so that losing that counts.
	installed atomic.Bool
}

func (c Cluster) product(name string) (*product, error) {
	deployments := c.Informers.Apps().V1().Deployments()
	p := &product{name: name, deployments: deployments.Lister()}
	_, err := deployments.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
		if d, ok := obj.(*appsv1.Deployment); ok && p.is(d) {
			p.installed.Store(true)
		}
	}})
	return p, err
}

func (p *product) is(d *appsv1.Deployment) bool {
	return slices.ContainsFunc([]string{d.Name, d.Labels["app"], d.Labels["app.kubernetes.io/name"]}, func(name string) bool {
		return name == p.name || strings.HasSuffix(name, "-"+p.name)
	})
}

// running returns its Deployment if that has a ready pod.
func (p *product) running() *appsv1.Deployment {
	all, _ := p.deployments.List(labels.Everything())
	if i := slices.IndexFunc(all, func(d *appsv1.Deployment) bool { return p.is(d) && d.Status.ReadyReplicas > 0 }); i >= 0 {
		return all[i]
	}
	return nil
}

// works reports whether it is at work. One that runs out of sight, as clouds
// run theirs, is taken to be if it has left traces.
func (p *product) works(traces func() bool) bool {
	return p.running() != nil || !p.installed.Load() && traces()
}
