package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/twin/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

const sandboxTime = 300 * time.Millisecond

// exitUnknown is the code of a container that did not survive its machine.
const exitUnknown = 255

// sandbox is what a pod's containers share. It lasts until ctx ends, which a reboot also brings about.
type sandbox struct {
	ctx   context.Context
	close context.CancelFunc
	stack *network.Stack
	// kernel has the pod's own sysctls. It is nil until a container needs it.
	kernel *vfs.Node
}

func (w *worker) createSandbox(ctx context.Context) bool {
	if trouble := w.kubelet.notReadyCause; trouble != nil && !w.pod.Spec.HostNetwork {
		w.kubelet.recorder.Eventf(w.pod, corev1.EventTypeWarning, events.NetworkNotReady, "network is not ready: %v", trouble)
		return false
	}
	w.probeEpoch = time.Now()
	sleep(ctx, sandboxTime)
	if w.pod.Spec.HostNetwork {
		w.ips = w.kubelet.hostIPs()
	} else if w.ips = w.kubelet.addresses.take(); w.ips == nil {
		w.kubelet.recorder.Event(w.pod, corev1.EventTypeWarning, events.FailedCreatePodSandBox,
			"Failed to create pod sandbox: failed to allocate for range 0: no IP addresses available in range set")
		return false
	}
	w.openSandbox()
	w.syncBy(time.Now().Add(relistDelay + containerStartTime))
	return true
}

func (w *worker) openSandbox() {
	machine := w.kubelet.host
	w.sandbox = &sandbox{stack: machine.Stack.AddPod(w.pod, w.ips)}
	w.sandbox.ctx, w.sandbox.close = context.WithCancel(machine.Boot().Context)
}

func (w *worker) closeSandbox() {
	if w.sandbox != nil {
		w.sandbox.close()
		w.sandbox.stack.Remove()
		w.kubelet.addresses.release(w.ips)
	}
}

// loseSandbox is what the kubelet finds after a reboot. The pod starts over, with a new address.
func (w *worker) loseSandbox() {
	w.closeSandbox()
	w.sandbox, w.ips = nil, nil
	for _, c := range w.containers {
		if c.running() {
			c.run.endBy(time.Now(), exitUnknown)
			c.run.exitCode, c.run.reason = exitUnknown, "Unknown"
			w.handleExit(c)
		}
		if c.run != nil {
			c.run.mustRestart = c.role == initRole || c.shouldRun(w.pod)
		}
	}
	w.kubelet.recorder.Event(w.pod, corev1.EventTypeNormal, events.SandboxChanged, "Pod sandbox changed, it will be killed and re-created.")
	w.syncBy(time.Now())
}

func (w *worker) hostname() string {
	if w.pod.Spec.HostNetwork {
		return w.kubelet.name
	}
	return cmp.Or(ptr.Deref(w.pod.Spec.HostnameOverride, ""), w.pod.Spec.Hostname, w.pod.Name)
}

func (w *worker) hostsFile() string {
	text := fmt.Sprintf("# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n%s\t%s\n", w.ips[0], w.hostname())
	for _, alias := range w.pod.Spec.HostAliases {
		text += alias.IP + "\t" + strings.Join(alias.Hostnames, "\t") + "\n"
	}
	return text
}

// resolvConf follows the pod's dnsPolicy and dnsConfig. Upstream's code for that reads the real machine's resolv.conf.
func (w *worker) resolvConf() network.ResolvConf {
	k, spec := w.kubelet, w.pod.Spec
	config := k.config()
	var conf network.ResolvConf
	if spec.DNSPolicy != corev1.DNSNone {
		text, _ := k.host.System.Files.ReadFile("/etc/resolv.conf") // without it the node has no resolver
		conf = network.ParseResolvConf(text)
	}
	if len(config.ClusterDNS) > 0 && (spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet || spec.DNSPolicy == corev1.DNSClusterFirst && !spec.HostNetwork) {
		domain := config.ClusterDomain
		conf = network.ResolvConf{
			Servers: slices.Clone(config.ClusterDNS), Options: []string{"ndots:5"},
			Search: append([]string{w.pod.Namespace + ".svc." + domain, "svc." + domain, domain}, conf.Search...),
		}
	}
	own := ptr.Deref(spec.DNSConfig, corev1.PodDNSConfig{})
	conf.Servers, conf.Search = append(conf.Servers, own.Nameservers...), append(conf.Search, own.Searches...)
	for _, option := range own.Options {
		conf.Options = slices.DeleteFunc(conf.Options, func(o string) bool { return strings.HasPrefix(o, option.Name+":") })
		conf.Options = append(conf.Options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
	}
	return conf
}
