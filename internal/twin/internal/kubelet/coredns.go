package kubelet

import (
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubedry/kubedry/internal/kube/corefile"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/network"
)

// corefilePath returns the path at which a container has mounted a Corefile from a ConfigMap, or "" if it has none.
func (w *worker) corefilePath(c *container) string {
	for _, v := range w.pod.Spec.Volumes {
		if v.ConfigMap == nil {
			continue
		}
		configMap, _ := w.configMap(v.ConfigMap.Name, nil) // a missing ConfigMap has no keys
		_, hasCorefile := configMap.Data["Corefile"]
		i := slices.IndexFunc(c.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name })
		if !hasCorefile || i < 0 {
			continue
		}
		sh, file := w.shellOf(c), path.Join(c.spec.VolumeMounts[i].MountPath, "Corefile")
		if sh.FileExists(file) {
			return file
		}
	}
	return ""
}

// nameServer returns the function with which a container answers DNS queries. The container acts as CoreDNS if it has a
// Corefile or is the cluster's DNS, and otherwise the result is nil. If CoreDNS would refuse the Corefile, nameServer
// makes the container exit.
func (w *worker) nameServer(c *container) func(network.Query) network.Answer {
	r, file := c.run, w.corefilePath(c)
	if file == "" && w.pod.Labels["k8s-app"] != "kube-dns" {
		return nil
	}
	domain := w.kubelet.initialConfig.ClusterDomain
	server := network.CoreDNS{
		Stack:    r.stack,
		Upstream: w.resolvConf(),
		Log:      r.log,
		Corefile: func() corefile.Corefile { return corefile.Default(domain) },
	}
	// The roles of a copy may not have been read, or may not be all that decides.
	if fleet := w.kubelet.fleet; fleet.Lab && !fleet.Copied && w.pod.Labels["k8s-app"] == "kube-dns" {
		server.Synced = w.coreDNSSynced(r)
	}
	if file == "" {
		return server.Answer
	}
	// A real cluster may run a build of CoreDNS that has other plugins.
	files, anyPlugin := r.shell.Files, w.kubelet.fleet.Copied
	load := func() (corefile.Corefile, error) {
		text, _ := files.ReadFile(file) // without the file there is nothing to serve
		parsed, err := corefile.Parse(text)
		if unknown := parsed.Unknown(); unknown != "" && !anyPlugin {
			err = fmt.Errorf("unknown directive '%s'", unknown)
		}
		return parsed, err
	}
	first, err := load()
	switch {
	case err == nil:
		server.Corefile = reloadingCorefile(first, load)
		if _, loops := server.FindLoop(w.pod); !loops {
			r.onRefresh = func() { w.haltIfLooping(r, server) } // the plugin runs again at each reload
		} else if r.ScriptDecides {
			w.haltIfLooping(r, server)
			return nil
		}
	case r.ScriptDecides:
		r.message = fmt.Sprintf("%s - Error during parsing: %v", file, err)
		fmt.Fprintln(r.log, r.message)
		r.endBy(time.Now(), 1)
		return nil
	}
	return server.Answer
}

// coreDNSSynced returns a function that reports whether a run of CoreDNS has been allowed to read what it needs.
// One that loses its rights later goes on with what it has.
func (w *worker) coreDNSSynced(r *run) func() bool {
	permissions, account := w.kubelet.fleet.certificates.permissions, rbac.AccountOf(w.pod.Namespace, &w.pod.Spec)
	needed := []schema.GroupResource{
		corev1.Resource("services"), corev1.Resource("namespaces"), discoveryv1.Resource("endpointslices"),
	}
	var synced atomic.Bool
	try := func() bool {
		if synced.Load() {
			return true
		}
		for _, resource := range needed {
			if !permissions.Allows(account, "list", resource, "") {
				fmt.Fprintf(r.log, "[ERROR] plugin/kubernetes: %s is forbidden: User %q cannot list resource %q\n",
					resource, serviceaccount.MakeUsername(account.Namespace, account.Name), resource.Resource)
				return false
			}
		}
		synced.Store(true)
		return true
	}
	try()
	return try
}

// haltIfLooping ends a run of CoreDNS whose plugin loop finds a loop.
func (w *worker) haltIfLooping(r *run, server network.CoreDNS) {
	if zone, loops := server.FindLoop(w.pod); loops {
		r.message = fmt.Sprintf("%s (127.0.0.1 -> :53) detected for zone %q", corefile.LoopDetected, zone)
		fmt.Fprintln(r.log, r.message)
		r.endBy(time.Now(), 1)
	}
}

// reloadingCorefile returns a function that gives the Corefile in force. While that Corefile has the plugin reload, it
// is replaced by each newer one that loads.
func reloadingCorefile(first corefile.Corefile, load func() (corefile.Corefile, error)) func() corefile.Corefile {
	var loaded atomic.Pointer[corefile.Corefile]
	loaded.Store(&first)
	return func() corefile.Corefile {
		if newer, err := load(); err == nil && loaded.Load().Reloads() {
			loaded.Store(&newer)
		}
		return *loaded.Load()
	}
}
