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
	"github.com/kubedry/kubedry/internal/network"
)

// standIn takes the place of a container's program, and says so in its log.
func (w *worker) standIn(c *container) {
	fmt.Fprintf(c.run.log, "[kubedry] No program of %s is run. A stand-in takes its place.\n", c.spec.Image)
	w.listenAsStandIn(c)
}

// listenAsStandIn listens on a container's ports in the simulated network. It also does the container's work if that is
// to answer DNS queries, or to be an agent of the node or a component of the control plane.
func (w *worker) listenAsStandIn(c *container) {
	r, pod := c.run, w.pod
	w.markEmptyDirsPartial(c)
	w.markClaimsPartial(c)
	if c.role == initRole || c.role == ephemeralRole {
		return
	}
	up := r.started.Add(r.Startup)
	server := network.Server{
		StandIn: true,
		Serve:   network.ServeHTTP(logRequests(r.log, standInPage(pod, c.spec))),
		Accepts: func(port network.Port) bool {
			return due(up) && standInListens(pod, port.Number) && !slices.Contains(r.flaw.ClosedPorts, port.Number)
		},
	}
	server.Answer = w.nameServer(c)
	if c.spec.Name == pod.Spec.Containers[0].Name {
		w.serveCluster(c)
	}
	r.stack.Listen(r.ctx, server)
}

// markClaimsPartial notes that a lab's container which is not simulated may have written to the claims that it mounts.
// In a rehearsal every claim is partial anyway.
func (w *worker) markClaimsPartial(c *container) {
	for _, v := range w.pod.Spec.Volumes {
		if w.kubelet.fleet.Lab && w.claimName(v) != "" && mountsVolume(c.spec, v.Name) {
			w.volume(v).partial.Store(new(applicationFiles))
		}
	}
}

// standInListens reports whether the stand-in for a pod's program listens on a port. On the node's own network it gets
// only the ports that the pod declares, because the others belong to the node and its other pods.
func standInListens(pod *corev1.Pod, port int32) bool {
	return slices.Contains(kube.DeclaredPorts(pod), port) || !pod.Spec.HostNetwork && kube.Listens(pod, port)
}

// serveCluster has a pod's first container act as an agent of its node, such as kube-proxy, or as a component of the
// control plane, if the pod is either. That lasts until the container gets SIGTERM or ends.
func (w *worker) serveCluster(c *container) {
	pod, stack := w.pod, w.kubelet.host.Stack
	serving, stop := context.WithCancel(c.run.ctx)
	c.run.stopServing = stop
	if _, isAgent := kube.AgentRoleOf(pod); isAgent {
		stack.SetPodWorking(pod, true)
		context.AfterFunc(serving, func() { stack.SetPodWorking(pod, false) })
	}
	if router := w.kubelet.fleet.Router; router != nil {
		c.run.stack.Listen(c.run.ctx, router.ServerOf(pod, c.run.stack, c.run.log))
	}
	w.runComponent(serving, c)
}

// logRequests logs each request that a stand-in's page answers.
func logRequests(log io.Writer, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintf(log, "%s %q 200\n", client, r.Method+" "+r.URL.RequestURI())
		page.ServeHTTP(w, r)
	})
}

// standInPage answers every request with a line that names the pod.
func standInPage(pod *corev1.Pod, c *corev1.Container) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "This reply stands in for %s in pod %s/%s on %s.\n",
			c.Image, pod.Namespace, pod.Name, pod.Spec.NodeName)
	})
}
