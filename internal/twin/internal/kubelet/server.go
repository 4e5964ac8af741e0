package kubelet

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

// Dial connects the API server to a running kubelet or to a pod. It returns nil if neither is at the address.
func (f *Fleet) Dial(address string) net.Conn {
	name, port, _ := net.SplitHostPort(address)
	for _, k := range f.allKubelets() {
		status := k.initialNode.Status
		if port == fmt.Sprint(cmp.Or(status.DaemonEndpoints.KubeletEndpoint.Port, kubeletPort)) && k.isRunning() &&
			slices.ContainsFunc(status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == name }) {
			client, server := memnet.Pair(&net.TCPAddr{})
			go network.ServeHTTP(k.routes())(tls.Server(server, &tls.Config{Certificates: []tls.Certificate{f.Certificate}}))
			return client
		}
	}
	if pod, err := netip.ParseAddrPort(address); err == nil {
		return f.Fabric.Dial(pod)
	}
	return nil
}

func (k *kubelet) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	mux.HandleFunc("GET /configz", func(w http.ResponseWriter, _ *http.Request) {
		kube.ReplyJSON(w, http.StatusOK, struct {
			Settings *kubeletconfig.KubeletConfiguration `json:"kubeletconfig"`
		}{k.config()})
	})
	mux.HandleFunc("GET /stats/summary", func(w http.ResponseWriter, _ *http.Request) {
		kube.ReplyJSON(w, http.StatusOK, k.summary())
	})
	for route, serve := range map[string]func(http.ResponseWriter, *http.Request, *corev1.Pod, []*console){
		"GET /containerLogs/{namespace}/{pod}/{container}": serveLogs,
		"/exec/{namespace}/{pod}/{container}":              serveExec,
		"/attach/{namespace}/{pod}/{container}":            serveAttach,
		"/portForward/{namespace}/{pod}":                   servePortForward,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			pod, err := k.fleet.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("pod"))
			if err == nil {
				if worker := k.worker(pod); worker != nil {
					serve(w, r, pod, worker.allConsoles())
					return
				}
			}
			http.Error(w, "pod does not exist", http.StatusNotFound)
		})
	}
	return mux
}
