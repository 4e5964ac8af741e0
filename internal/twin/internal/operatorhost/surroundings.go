package operatorhost

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// watchSurroundings has the programs' volumes and Services looked at whenever an object of their namespace changes.
func (h *Host) watchSurroundings() {
	core := h.Informers.Core().V1()
	onChange := kube.EventHandler(func(object metav1.Object, _ watch.EventType) {
		isNear := func(p *Program) bool { return p.launch.Pod.Namespace == object.GetNamespace() }
		if h.find(isNear) != nil {
			raise(h.stale)
		}
	})
	for _, informer := range []cache.SharedIndexInformer{
		core.Secrets().Informer(), core.ConfigMaps().Informer(), core.Services().Informer(),
		h.Informers.Discovery().V1().EndpointSlices().Informer(),
	} {
		_, _ = informer.AddEventHandler(onChange) // this fails only if the informer has stopped
	}
	// The factory starts only the informers that it has been asked for.
	core.Pods().Informer()
	h.Informers.Admissionregistration().V1().MutatingWebhookConfigurations().Informer()
	h.Informers.Admissionregistration().V1().ValidatingWebhookConfigurations().Informer()
}

// keepSurroundings tells the parent of each change to a program's volumes, or to the Services that programs serve.
// A kubelet takes up to a minute for a volume, which a program that waits for its certificate would spend on the
// wall clock.
func (h *Host) keepSurroundings(ctx context.Context) {
	var told runner.Network
	for {
		select {
		case <-h.stale:
		case <-ctx.Done():
			return
		}
		if network := h.network(); !reflect.DeepEqual(network, told) {
			told = network
			h.Parent.SetNetwork(network)
		}
		var programs []*Program
		h.locked(func() { programs = slices.Clone(h.programs) })
		for _, p := range programs {
			p.refreshVolumes()
		}
	}
}

func (p *Program) refreshVolumes() {
	h := p.host
	now, err := p.launch.Describe(h.ca)
	var update runner.VolumeUpdate
	h.locked(func() {
		// A volume whose source has gone keeps its files.
		process := p.process
		isRunning := process != nil && process.started != 0
		if err == nil && isRunning && !reflect.DeepEqual(now.Volumes, process.spec.Volumes) {
			process.spec.Volumes = now.Volumes
			update = runner.VolumeUpdate{ID: process.spec.ID, Volumes: now.Volumes}
		}
	})
	if update.ID != 0 {
		h.Parent.UpdateVolumes(update)
		h.traffic.expectMore()
	}
}

// network returns the API's Service, and each Service that has a program behind it.
func (h *Host) network() runner.Network {
	var network runner.Network
	services, _ := h.Informers.Core().V1().Services().Lister().List(labels.Everything()) // a lister never fails
	slices.SortFunc(services, func(a, b *corev1.Service) int {
		return kube.KindService.Of(a).Compare(kube.KindService.Of(b))
	})
	for _, service := range services {
		reachable := runner.Service{Namespace: service.Namespace, Name: service.Name, Domain: h.ClusterDomain}
		if service.Namespace == metav1.NamespaceDefault && service.Name == apiService {
			for _, port := range service.Spec.Ports {
				reachable.Addresses = append(reachable.Addresses, addressesOf(service.Spec.ClusterIPs, port.Port)...)
			}
			network.API = reachable
			continue
		}
		h.addRoutes(&reachable, service)
		if len(reachable.Routes) > 0 {
			network.Services = append(network.Services, reachable)
		}
	}
	return network
}

// addRoutes leads each port of a Service to one program that is a ready endpoint of it.
func (h *Host) addRoutes(reachable *runner.Service, service *corev1.Service) {
	if h.find(func(p *Program) bool { return p.launch.Pod.Namespace == service.Namespace }) == nil {
		return
	}
	lister := h.Informers.Discovery().V1().EndpointSlices().Lister()
	for _, port := range service.Spec.Ports {
		backends := kube.Backends(port, kube.EndpointSlicesOf(lister, service.Namespace, service.Name))
		p, targetPort := h.programBehind(backends)
		var spec runner.Spec
		h.locked(func() {
			if p != nil && p.process != nil {
				spec = p.process.spec
			}
		})
		if spec.ID == 0 {
			continue
		}
		addresses := addressesOf(service.Spec.ClusterIPs, port.Port)
		if service.Spec.ClusterIP == corev1.ClusterIPNone {
			addresses = []netip.AddrPort{netip.AddrPortFrom(spec.IPs[0], uint16(targetPort))}
		}
		for _, address := range addresses {
			reachable.Addresses = append(reachable.Addresses, address)
			reachable.Routes = append(reachable.Routes, runner.Route{ID: spec.ID, Port: uint16(targetPort)})
		}
	}
}

func addressesOf(ips []string, port int32) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, ip := range ips {
		if address, err := netip.ParseAddr(ip); err == nil {
			addresses = append(addresses, netip.AddrPortFrom(address, uint16(port)))
		}
	}
	return addresses
}

// destinationOf says whether a name or an address, as a pod of a namespace has used it, is that of a pod or a Service.
func (h *Host) destinationOf(name, namespace string) operators.Destination {
	core := h.Informers.Core().V1()
	destination := operators.Destination{Name: name}
	address, err := netip.ParseAddrPort(name)
	if err != nil {
		parts := append(strings.Split(name, "."), namespace)
		_, err := core.Services().Lister().Services(parts[1]).Get(parts[0])
		destination.InCluster = err == nil || slices.Contains(parts, "svc")
		return destination
	}
	ip := address.Addr().String()
	// A lister never fails.
	pods, _ := core.Pods().Lister().List(labels.Everything())
	services, _ := core.Services().Lister().List(labels.Everything())
	var object kube.Ref
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.PodIP == ip }); i >= 0 {
		object = kube.KindPod.Of(pods[i])
	}
	if i := slices.IndexFunc(services, func(s *corev1.Service) bool { return s.Spec.ClusterIP == ip }); i >= 0 {
		object = kube.KindService.Of(services[i])
	}
	if !object.IsZero() {
		destination = operators.Destination{Name: object.String() + " at " + name, InCluster: true}
	}
	return destination
}

// servesWebhook reports whether the Service of an admission webhook selects a pod.
func (h *Host) servesWebhook(pod *corev1.Pod) bool {
	registrations := h.Informers.Admissionregistration().V1()
	// A lister never fails.
	mutating, _ := registrations.MutatingWebhookConfigurations().Lister().List(labels.Everything())
	validating, _ := registrations.ValidatingWebhookConfigurations().Lister().List(labels.Everything())
	services := h.Informers.Core().V1().Services().Lister().Services(pod.Namespace)
	webhooks := slices.Concat(kube.WebhooksOf(mutating), kube.WebhooksOf(validating))
	return slices.ContainsFunc(webhooks, func(webhook kube.Webhook) bool {
		called := webhook.Service()
		service, err := services.Get(called.Name)
		return err == nil && called.Namespace == pod.Namespace && kube.ServiceSelects(service, pod.Labels)
	})
}
