package network

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
)

// CoreDNS answers queries as that program would in a pod.
type CoreDNS struct {
	Stack *Stack
	// Corefile returns the configuration that is in force.
	Corefile func() corefile.Corefile
	// Upstream is the pod's own resolv.conf.
	Upstream ResolvConf
	Log      io.Writer
}

// Answer is that of a Server.
func (d CoreDNS) Answer(q Query) Answer {
	block, ok := d.Corefile().BlockFor(q.Name)
	if !ok {
		return Answer{Code: Refused}
	}
	answer := d.runPlugins(block, q)
	if len(block.Named("log")) > 0 {
		fmt.Fprintf(d.Log, "[INFO] %s - \"A IN %s. udp\" %s\n", q.From, q.Name, cmp.Or(answer.Code, "NOERROR"))
	}
	if answer.Code != NoError && !block.IsModelled() {
		q.OnGuess("a plugin of CoreDNS")
	}
	return answer
}

// runPlugins tries the plugins in CoreDNS's fixed order.
func (d CoreDNS) runPlugins(block corefile.ServerBlock, q Query) Answer {
	for _, p := range block.Named("rewrite") {
		args := slices.DeleteFunc(slices.Clone(p.Args), func(arg string) bool { return arg == "exact" || arg == "stop" })
		if len(args) != 3 || args[0] != "name" {
			q.OnGuess("a rewrite of CoreDNS")
		} else if strings.TrimSuffix(args[1], ".") == q.Name {
			q.Name = strings.TrimSuffix(args[2], ".")
		}
	}
	for _, p := range block.Named("hosts") {
		if listed := lookUpHosts(p.Block, q.Name); len(listed) > 0 {
			return Answer{Addresses: listed}
		} else if len(p.Args) > 0 {
			q.OnGuess("a hosts file of CoreDNS")
		} else if !p.FallsThrough(q.Name) {
			return Answer{Code: ServerFailure}
		}
	}
	for _, p := range block.Named("kubernetes") {
		zones := p.Args
		if len(zones) == 0 {
			zones = block.Zones
		}
		for _, zone := range zones {
			prefix, ok := corefile.InZone(q.Name, zone)
			if !ok {
				continue
			}
			answer := d.Stack.fabric.clusterRecords(prefix)
			if answer.Alias != "" && q.forwards < maxForwards {
				target := q
				target.Name, target.forwards = answer.Alias, q.forwards+1
				found := d.Answer(target)
				answer.Code, answer.Addresses = found.Code, found.Addresses
			}
			if answer.Code == NoError || !p.FallsThrough(q.Name) {
				return answer
			}
		}
	}
	for _, p := range block.Named("forward") {
		if len(p.Args) < 2 {
			continue
		}
		if _, ok := corefile.InZone(q.Name, p.Args[0]); ok {
			return d.forward(p.Args[1:], q, len(block.Named("errors")) > 0)
		}
	}
	return Answer{Code: ServerFailure}
}

func (d CoreDNS) forward(to []string, q Query, logErrors bool) Answer {
	var servers []string
	for _, server := range to {
		if strings.HasPrefix(server, "/") {
			servers = append(servers, d.Upstream.Servers...)
		} else {
			servers = append(servers, strings.TrimPrefix(strings.TrimPrefix(server, "dns://"), "tls://"))
		}
	}
	answer := Client{d.Stack, q.OnGuess}.query(servers, q)
	if answer.Code == NoResponse {
		if answer.Code = ServerFailure; logErrors {
			fmt.Fprintf(d.Log, "[ERROR] plugin/errors: 2 %s. A: read udp %s->%s:53: i/o timeout\n", q.Name, d.Stack.IPs[0], strings.Join(servers, ","))
		}
	}
	return answer
}

// clusterRecords answers for SERVICE.NAMESPACE.svc, HOST.SERVICE.NAMESPACE.svc and A-B-C-D.NAMESPACE.pod.
func (f *Fabric) clusterRecords(name string) Answer {
	var addresses []string
	switch parts := strings.Split(name, "."); {
	case len(parts) == 3 && parts[2] == "pod":
		addresses = []string{strings.ReplaceAll(parts[0], "-", ".")}
	case len(parts) >= 3 && len(parts) <= 4 && parts[len(parts)-1] == "svc":
		service, err := f.services.Services(parts[len(parts)-2]).Get(parts[len(parts)-3])
		switch {
		case err != nil:
		case len(parts) == 4:
			addresses = f.endpointAddresses(service, parts[0])
		case service.Spec.Type == corev1.ServiceTypeExternalName:
			return Answer{Alias: strings.TrimSuffix(service.Spec.ExternalName, ".")}
		case service.Spec.ClusterIP == corev1.ClusterIPNone:
			addresses = f.endpointAddresses(service, "")
		default:
			addresses = service.Spec.ClusterIPs
		}
	}
	answer := Answer{Code: NoSuchName}
	for _, address := range addresses {
		if ip, err := netip.ParseAddr(address); err == nil {
			answer = Answer{Addresses: append(answer.Addresses, ip)}
		}
	}
	return answer
}

// endpointAddresses returns those of a Service's ready endpoints: all of them, or the one of a host.
func (f *Fabric) endpointAddresses(service *corev1.Service, host string) (addresses []string) {
	for _, slice := range kube.EndpointSlicesOf(f.slices, service.Namespace, service.Name) {
		for _, e := range slice.Endpoints {
			for _, address := range e.Addresses {
				if kube.IsEndpointReady(e) && (host == "" || host == ptr.Deref(e.Hostname, strings.ReplaceAll(address, ".", "-"))) {
					addresses = append(addresses, address)
				}
			}
		}
	}
	slices.Sort(addresses)
	return addresses
}
