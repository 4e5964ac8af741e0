package kubelet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

// etcdPatience is how long an API server tries to reach etcd before it exits.
const etcdDialTimeout = 20 * time.Second

// apiFlags has the flags of an API server that are simulated.
type apiFlags struct {
	port int32
	etcd []string
}

// apiFlagsOf reads them from a container. All of a node's own addresses come out as one.
func (k *kubelet) apiFlagsOf(c *corev1.Container) (f apiFlags, err error) {
	set := pflag.NewFlagSet(kube.APIServer, pflag.ContinueOnError)
	set.ParseErrorsAllowlist.UnknownFlags, set.Usage = true, func() {}
	set.Int32Var(&f.port, "secure-port", 6443, "")
	set.StringSliceVar(&f.etcd, "etcd-servers", nil, "")
	err = set.Parse(slices.Concat(c.Command, c.Args))
	for i := range f.etcd {
		for _, own := range append([]string{"localhost"}, k.host.IPs...) {
			f.etcd[i] = strings.Replace(f.etcd[i], "//"+own+":", "//127.0.0.1:", 1)
		}
	}
	return f, err
}

// runComponent has the part of the control plane that a static pod stands for run for as long as ctx lasts.
func (w *worker) runComponent(ctx context.Context, c *container) {
	fleet, component := w.kubelet.fleet, kube.ControlPlaneComponent(w.pod)
	if fleet.RunComponent != nil && component != "" && (component != kube.APIServer || w.startAPIServer(ctx, c)) {
		fleet.RunComponent(ctx, component)
	}
}

// startAPIServer reports whether c gets to serve its clients. They, and etcd, are where the node's first API server had them.
func (w *worker) startAPIServer(ctx context.Context, c *container) bool {
	k, r := w.kubelet, c.run
	flags, err := k.apiFlagsOf(c.spec)
	k.firstAPIFlags.CompareAndSwap(nil, &flags)
	first := k.firstAPIFlags.Load()
	switch {
	case first == &flags:
	case err != nil:
		fmt.Fprintln(r.log, "Error:", err)
		r.endBy(time.Now(), 1)
		return false
	case len(first.etcd) > 0 && !sets.New(first.etcd...).HasAny(flags.etcd...):
		fmt.Fprintf(r.log, "grpc: addrConn.createTransport failed to connect to %q: connect: connection refused\n", flags.etcd)
		r.endBy(time.Now().Add(etcdDialTimeout), 1)
		return false
	}
	fmt.Fprintf(r.log, "Serving securely on [::]:%d\n", flags.port)
	api := k.fleet.Fabric.API
	api.Accepts = func(port network.Port) bool {
		return port == network.TCP(flags.port) && (flags.port != first.port || k.fleet.Fabric.API.Accepts(port))
	}
	r.stack.Listen(ctx, api)
	return flags.port == first.port
}
