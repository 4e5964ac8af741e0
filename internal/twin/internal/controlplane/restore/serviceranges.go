package restore

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/kubernetes/pkg/controlplane/controller/defaultservicecidr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

const (
	// defaultServiceRange is kubeadm's default.
	defaultServiceRange = "10.96.0.0/12"
	// A range that is guessed from addresses has between minHostBits and maxHostBits for hosts.
	// The latter is the limit in k8s.io/kubernetes/cmd/kube-apiserver/app/options/validation.go.
	minHostBits = 12
	maxHostBits = 20
)

// ServiceRanges returns the Service address ranges of a copy: those of its default ServiceCIDR,
// or else for each IP family a range that holds the addresses of its Services.
func ServiceRanges(objects []snapshot.Object) []string {
	for _, cidr := range snapshot.All[*networkingv1.ServiceCIDR](objects) {
		if cidr.Name == defaultservicecidr.DefaultServiceCIDRName && len(cidr.Spec.CIDRs) > 0 {
			return cidr.Spec.CIDRs
		}
	}
	var ranges []netip.Prefix
	for _, service := range snapshot.All[*corev1.Service](objects) {
		for _, ip := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
			if address, err := netip.ParseAddr(ip); err == nil {
				ranges = include(ranges, address)
			}
		}
	}
	if len(ranges) == 0 {
		return []string{defaultServiceRange}
	}
	var texts []string
	for _, r := range ranges {
		texts = append(texts, r.String())
	}
	return texts
}

// include widens the range of the family of address until it holds address, as far as maxHostBits allows.
// It appends a range if that family has none yet.
func include(ranges []netip.Prefix, address netip.Addr) []netip.Prefix {
	i := slices.IndexFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == address.Is4() })
	if i < 0 {
		return append(ranges, netip.PrefixFrom(address, address.BitLen()-minHostBits).Masked())
	}
	for !ranges[i].Contains(address) && ranges[i].Bits() > address.BitLen()-maxHostBits {
		ranges[i] = netip.PrefixFrom(ranges[i].Addr(), ranges[i].Bits()-1).Masked()
	}
	return ranges
}
