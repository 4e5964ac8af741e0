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

// CoreDNS answers DNS queries as a pod of CoreDNS would, for the plugins that are simulated.
type CoreDNS struct {
	Stack *Stack
	// Corefile returns the configuration that is in force.
	Corefile func() corefile.Corefile
	// Upstream is the pod's own resolv.conf.
	Upstream ResolvConf
	Log      io.Writer
	// Synced, if set, reports whether the plugin kubernetes has read the cluster. Until then its queries fail.
	Synced func() bool
}

// Answer resolves a query by the server block whose zone holds the name. It is meant for Server.Answer.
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

// runPlugins tries the plugins of a block in CoreDNS's fixed order, whatever their order in the Corefile.
func (d CoreDNS) runPlugins(block corefile.ServerBlock, q Query) Answer {
	q.Name = rewriteName(block, q)
	if answer, ok := answerFromHosts(block, q); ok {
		return answer
	}
	if answer, ok := d.answerFromCluster(block, q); ok {
		return answer
	}
	if servers := d.forwarders(block, q.Name); len(servers) > 0 {
		return d.forward(servers, q, len(block.Named("errors")) > 0)
	}
	return Answer{Code: ServerFailure}
}

// rewriteName is the plugin rewrite. Only the replacement of an exact name is simulated.
func rewriteName(block corefile.ServerBlock, q Query) string {
	name := q.Name
	for _, p := range block.Named("rewrite") {
		args := kube.Filter(p.Args, func(arg string) bool { return arg != "exact" && arg != "stop" })
		if len(args) != 3 || args[0] != "name" {
			q.OnGuess("a rewrite of CoreDNS")
		} else if strings.TrimSuffix(args[1], ".") == name {
			name = strings.TrimSuffix(args[2], ".")
		}
	}
	return name
}

// answerFromHosts is the plugin hosts. It returns false if the query is left to the next plugin.
func answerFromHosts(block corefile.ServerBlock, q Query) (Answer, bool) {
	for _, p := range block.Named("hosts") {
		listed := lookUpHosts(p.Block, q.Name)
		switch {
		case len(listed) > 0:
			return Answer{Addresses: listed}, true
		case len(p.Args) > 0:
			q.OnGuess("a hosts file of CoreDNS")
		case !p.FallsThrough(q.Name):
			return Answer{Code: ServerFailure}, true
		}
	}
	return Answer{}, false
}

// answerFromCluster is the plugin kubernetes. It returns false if the query is left to the next plugin.
func (d CoreDNS) answerFromCluster(block corefile.ServerBlock, q Query) (Answer, bool) {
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
			if d.Synced != nil && !d.Synced() {
				return Answer{Code: ServerFailure}, true
			}
			answer := d.Stack.fabric.clusterRecords(prefix)
			if answer.Alias != "" && q.forwards < maxForwards {
				aliasQuery := q
				aliasQuery.Name = answer.Alias
				aliasQuery.forwards++
				found := d.Answer(aliasQuery)
				answer.Code, answer.Addresses = found.Code, found.Addresses
			}
			if answer.Code == NoError || !p.FallsThrough(q.Name) {
				return answer, true
			}
		}
	}
	return Answer{}, false
}

// forwarders returns the servers of the first plugin forward whose zone holds a name.
// A path among them stands for the servers in the pod's resolv.conf.
func (d CoreDNS) forwarders(block corefile.ServerBlock, name string) (servers []string) {
	for _, p := range block.Named("forward") {
		if len(p.Args) < 2 {
			continue
		}
		if _, ok := corefile.InZone(name, p.Args[0]); !ok {
			continue
		}
		for _, server := range p.Args[1:] {
			if strings.HasPrefix(server, "/") {
				servers = append(servers, d.Upstream.Servers...)
			} else {
				servers = append(servers, strings.TrimPrefix(strings.TrimPrefix(server, "dns://"), "tls://"))
			}
		}
		return servers
	}
	return nil
}

// forward is the plugin forward.
func (d CoreDNS) forward(servers []string, q Query, logErrors bool) Answer {
	answer := Client{d.Stack, q.OnGuess}.query(servers, q)
	if answer.Code == NoResponse {
		answer.Code = ServerFailure
		if logErrors {
			fmt.Fprintf(d.Log, "[ERROR] plugin/errors: 2 %s. A: read udp %s->%s:53: i/o timeout\n",
				q.Name, d.Stack.IPs[0], strings.Join(servers, ","))
		}
	}
	return answer
}

// clusterRecords answers for SERVICE.NAMESPACE.svc, HOST.SERVICE.NAMESPACE.svc and A-B-C-D.NAMESPACE.pod.
func (f *Fabric) clusterRecords(name string) Answer {
	var addresses []string
	parts := strings.Split(name, ".")
	switch {
	case len(parts) == 3 && parts[2] == "pod":
		addresses = []string{strings.ReplaceAll(parts[0], "-", ".")}
	case len(parts) >= 3 && len(parts) <= 4 && parts[len(parts)-1] == "svc":
		service := f.objects.Service(parts[len(parts)-2], parts[len(parts)-3])
		switch {
		case service == nil:
			return Answer{Code: NoSuchName}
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

// endpointAddresses returns the sorted addresses of a Service's ready endpoints: all, or those with a host name.
func (f *Fabric) endpointAddresses(service *corev1.Service, host string) (addresses []string) {
	for _, slice := range f.objects.EndpointSlicesOf(service) {
		for _, e := range slice.Endpoints {
			for _, address := range e.Addresses {
				hostname := ptr.Deref(e.Hostname, strings.ReplaceAll(address, ".", "-"))
				if kube.IsEndpointReady(e) && (host == "" || host == hostname) {
					addresses = append(addresses, address)
				}
			}
		}
	}
	slices.Sort(addresses)
	return addresses
}
