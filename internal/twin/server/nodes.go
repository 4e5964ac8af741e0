package server

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/routing"
)

// startNodes starts the fleet of kubelets. For a copy it also starts the kubelet of each copied node.
func (c *cluster) startNodes(ctx context.Context, copied []snapshot.Object) error {
	certificate, err := c.plane.ServingCertificate("kubelet")
	if err != nil {
		return err
	}
	objects := network.Watch(c.informers)
	options := kubelet.Options{
		Client:          c.kubeletClient,
		Informers:       c.informers,
		Behaviour:       c.behaviour,
		Assumed:         &c.assumed,
		Version:         c.config.Version,
		ServerVersion:   c.sourceVersion(),
		Gaps:            c.gaps,
		LeftOut:         c.leftOut,
		Fabric:          network.NewFabric(objects, c.apiServerForPods(), c.isCopy()),
		ClusterDNS:      c.clusterDNS(copied),
		Certificate:     *certificate,
		Copied:          c.isCopy(),
		Lab:             c.config.Lab,
		SkipLeaseWrite:  c.skipLeaseWrite,
		Kubectl:         c.newPodKubectl(),
		Operators:       c.operators,
		ClusterDomain:   c.clusterDomain(copied),
		ShowsCSIDrivers: infer.ShowsCSIDrivers(copied),
	}
	if c.config.Lab {
		options.Router = routing.NewRouter(options.Fabric, objects)
	}
	if c.config.Lab || c.config.StaticControlPlane {
		options.ControlPlane = c.plane
	}
	if !c.isCopy() {
		options.APIServerURL = builtin.APIServerURL
	}
	c.fleet, err = kubelet.NewFleet(ctx, options)
	if err != nil || !c.isCopy() {
		return err
	}
	return c.adoptNodes(ctx, copied)
}

// sourceVersion returns the version of a copied cluster, which may be older than any twin. If the user has asked for
// another version, it returns that.
func (c *cluster) sourceVersion() string {
	if copied := c.config.Source.Copy; copied != nil {
		if nearest, _ := release.Nearest(copied.Version); nearest == c.config.Version {
			return copied.Version
		}
	}
	return c.config.Version
}

func (c *cluster) kubeletClient(node string) kubernetes.Interface {
	config := c.plane.Config(controlplane.NodeUser(node), "kubelet/"+c.config.Version)
	return kubernetes.NewForConfigOrDie(config)
}

// skipLeaseWrite renews a node's Lease without the API if no user could tell, and reports whether it has done so.
func (c *cluster) skipLeaseWrite(ctx context.Context, lease *coordinationv1.Lease) bool {
	if !c.leasesUnseen() {
		return false
	}
	return c.plane.RenewLeaseInMemory(ctx, lease)
}

// apiServerForPods returns the API server as the scripts of simulated containers reach it. Only in a lab may a script
// use it. In the source of a rehearsal, more than RBAC may decide whether that script could change the cluster.
func (c *cluster) apiServerForPods() network.Server {
	return network.Server{
		StandIn: !c.config.Lab,
		Serve:   network.ServeHTTP(c.plane.Handler()),
		Accepts: func(network.Port) bool { return c.Serving() },
	}
}

// clusterDNS returns the address at which pods resolve names, or "" if the twin cannot answer for the cluster's DNS.
func (c *cluster) clusterDNS(copied []snapshot.Object) string {
	if !c.isCopy() {
		return builtin.ClusterDNS
	}
	_, servicesUnread := c.gaps.ForUnreadKind(kube.KindService, "")
	if servicesUnread && !c.config.Lab {
		return "" // a name that the twin lacks may exist in the source
	}
	for _, service := range snapshot.All[*corev1.Service](copied) {
		if kube.IsClusterDNS(service) {
			return service.Spec.ClusterIP
		}
	}
	return ""
}

// clusterDomain returns the domain that a copy shows, or "".
func (c *cluster) clusterDomain(copied []snapshot.Object) string {
	if !c.isCopy() {
		return ""
	}
	return snapshot.ClusterDomain(c.config.Source.Copy.Kubelets, snapshot.All[*corev1.ConfigMap](copied))
}
