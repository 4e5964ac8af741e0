package kubelet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

// install does what a container that is not simulated is known to do to its node as it starts.
func (w *worker) installCNI(c *container) {
	if agent := cniDaemonSetOf(w.pod); agent != "" && installsCNI(w.pod, c.spec) {
		w.kubelet.writeCNIConfig(agent)
	}
}

// standIn takes the place of c's program: it listens on its ports, and does its job for the node or the cluster.
func (w *worker) standIn(c *container) {
	r, pod, k := c.run, w.pod, w.kubelet
	fmt.Fprintf(r.log, "[kubedry] No program of %s is run. A stand-in takes its place.\n", c.spec.Image)
	if w.markEmptyDirsPartial(c); c.role == initRole || c.role == ephemeralRole {
		return
	}
	up := r.started.Add(r.Startup)
	server := network.Server{StandIn: true, Serve: network.ServeHTTP(standInPage(pod, c.spec, r.log)), Accepts: func(port network.Port) bool {
		// On the node's own network it cannot have every port.
		return due(up) && (slices.Contains(kube.DeclaredPorts(pod), port.Number) || !pod.Spec.HostNetwork && kube.Listens(pod, port.Number))
	}}
	if server.Answer = w.nameServer(c); c.spec.Name == pod.Spec.Containers[0].Name {
		var duty context.Context
		duty, r.stopServing = context.WithCancel(r.ctx)
		if _, ok := kube.AgentRoleOf(pod); ok {
			k.host.Stack.SetPodWorking(pod, true)
			context.AfterFunc(duty, func() { k.host.Stack.SetPodWorking(pod, false) })
		}
		w.runComponent(duty, c)
	}
	r.stack.Listen(r.ctx, server)
}

func standInPage(pod *corev1.Pod, c *corev1.Container, log io.Writer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintf(log, "%s %q 200\n", client, r.Method+" "+r.URL.RequestURI())
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "This reply stands in for %s in pod %s/%s on %s.\n", c.Image, pod.Namespace, pod.Name, pod.Spec.NodeName)
	})
}
