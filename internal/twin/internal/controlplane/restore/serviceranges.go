package controlplane

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/kubernetes/pkg/controlplane/controller/defaultservicecidr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// serviceRanges returns the Service address ranges of a copy: its default
// ServiceCIDR's, or else for each family a range that holds its Services.
func serviceRanges(objects []snapshot.Object) []string {
	for _, cidr := range snapshot.All[*networkingv1.ServiceCIDR](objects) {
		if cidr.Name == defaultservicecidr.DefaultServiceCIDRName && len(cidr.Spec.CIDRs) > 0 {
			return cidr.Spec.CIDRs
		}
	}
	var ranges []netip.Prefix
	for _, service := range snapshot.All[*corev1.Service](objects) {
		for _, ip := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
			address, err := netip.ParseAddr(ip)
			if err != nil {
				continue
			}
			i := slices.IndexFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == address.Is4() })
			if i < 0 {
				i, ranges = len(ranges), append(ranges, netip.PrefixFrom(address, address.BitLen()-12).Masked())
			}
			for !ranges[i].Contains(address) && ranges[i].Bits() > address.BitLen()-20 {
				ranges[i] = netip.PrefixFrom(ranges[i].Addr(), ranges[i].Bits()-1).Masked()
			}
		}
	}
	texts := []string{"10.96.0.0/12"}
	for i, r := range ranges {
		texts = append(texts[:i], r.String())
	}
	return texts
}
