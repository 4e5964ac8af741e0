package server

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

func (c *cluster) startNodes(ctx context.Context, copied []snapshot.Object) error {
	certificate, err := c.plane.ServingCertificate("kubelet")
	if err != nil {
		return err
	}
	options := kubelet.Options{
		Client: func(name string) kubernetes.Interface {
			return kubernetes.NewForConfigOrDie(c.plane.Config(controlplane.NodeUser(name), "kubelet/"+c.config.Version))
		},
		Informers: c.informers, Behaviour: c.behaviour, Assumed: &c.assumed, Version: c.config.Version,
		Certificate: *certificate, ClusterDNS: builtin.ClusterDNS, Copied: c.config.Source.Copy != nil, Lab: c.config.Lab,
		SkipLeaseWrite: func(ctx context.Context, lease *coordinationv1.Lease) bool {
			return c.leasesUnseen() && c.plane.RenewLeaseInMemory(ctx, lease)
		},
	}
	// In a rehearsal no script gets to change the cluster: on a copy, more than RBAC may decide whether it could.
	api := network.Server{StandIn: !options.Lab, Serve: network.ServeHTTP(c.plane.Handler()), Accepts: func(network.Port) bool { return c.Serving() }}
	options.Fabric = network.NewFabric(c.informers, api, options.Copied)
	if options.Lab || c.config.StaticControlPlane {
		options.RunComponent = c.plane.CountStaticPod
	}
	if _, ok := c.gaps.ForUnreadKind(kube.KindService, ""); ok && !options.Lab {
		options.ClusterDNS = "" // a name that it lacks may be in the source
	} else if options.Copied {
		options.ClusterDNS = clusterDNS(copied)
	}
	if c.fleet, err = kubelet.NewFleet(ctx, options); err != nil || !options.Copied {
		return err
	}
	c.syncInformers(ctx)
	return c.adoptNodes(ctx, copied)
}

func clusterDNS(copied []snapshot.Object) string {
	for _, service := range snapshot.All[*corev1.Service](copied) {
		if kube.IsClusterDNS(service) {
			return service.Spec.ClusterIP
		}
	}
	return ""
}
