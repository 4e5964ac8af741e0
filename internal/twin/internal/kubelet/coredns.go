package kubelet

import (
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube/corefile"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

// corefilePath returns where c has mounted a Corefile, or nothing.
func (w *worker) corefilePath(c *container) string {
	for _, v := range w.pod.Spec.Volumes {
		if v.ConfigMap == nil {
			continue
		}
		held, _ := w.configMap(v.ConfigMap.Name, nil) // one that is missing has no keys
		i := slices.IndexFunc(c.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name })
		if _, ok := held.Data["Corefile"]; ok && i >= 0 {
			if file := path.Join(c.spec.VolumeMounts[i].MountPath, "Corefile"); w.shellOf(c).FileExists(file) {
				return file
			}
		}
	}
	return ""
}

// nameServer returns how c answers DNS queries: as CoreDNS if it has a Corefile or is the cluster's DNS, and otherwise not at all.
// With a Corefile that CoreDNS would refuse, it exits.
func (w *worker) nameServer(c *container) func(network.Query) network.Answer {
	r, file := c.run, w.corefilePath(c)
	if file == "" && w.pod.Labels["k8s-app"] != "kube-dns" {
		return nil
	}
	server := network.CoreDNS{Stack: r.stack, Upstream: w.resolvConf(), Log: r.log, Corefile: func() corefile.Corefile { return corefile.Default }}
	if file == "" {
		return server.Answer
	}
	files, stock := r.shell.Files, !w.kubelet.fleet.Copied // another build may have other plugins
	load := func() (corefile.Corefile, error) {
		text, _ := files.ReadFile(file) // without it there is nothing to serve
		parsed, err := corefile.Parse(text)
		if unknown := parsed.Unknown(); unknown != "" && stock {
			err = fmt.Errorf("unknown directive '%s'", unknown)
		}
		return parsed, err
	}
	first, err := load()
	if err != nil && r.ScriptDecides {
		r.message = fmt.Sprintf("%s - Error during parsing: %v", file, err)
		fmt.Fprintln(r.log, r.message)
		r.endBy(time.Now(), 1)
		return nil
	} else if err != nil {
		return server.Answer
	}
	var loaded atomic.Pointer[corefile.Corefile]
	loaded.Store(&first)
	server.Corefile = func() corefile.Corefile {
		if newer, err := load(); err == nil && loaded.Load().Reloads() {
			loaded.Store(&newer)
		}
		return *loaded.Load()
	}
	return server.Answer
}
