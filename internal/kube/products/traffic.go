package products

import "slices"

// trafficEntry says what a product does to calls and routes. It sets the fields that apply.
// A field whose name ends in App has the value of the label k8s-app or app on the product's pods.
type trafficEntry struct {
	Origin
	// TunnelApp is for pods through which the API server makes its calls into the cluster.
	TunnelApp string `json:"tunnelApp,omitempty"`
	// DNSCacheApp is for pods that answer the DNS queries of their node.
	DNSCacheApp string `json:"dnsCacheApp,omitempty"`
	// AgentWithoutPoliciesApp is for a network agent that does not enforce NetworkPolicies.
	AgentWithoutPoliciesApp string `json:"agentWithoutPoliciesApp,omitempty"`
	// RestartAnnotations, on a workload, have its pods replaced when its ConfigMaps or Secrets change.
	RestartAnnotations []string `json:"restartAnnotations,omitempty"`
	// CertificateAnnotations, on an Ingress or a Gateway, have its TLS Secrets created.
	CertificateAnnotations []string `json:"certificateAnnotations,omitempty"`
	// IngressCertificateAnnotations do the same, but only on an Ingress.
	IngressCertificateAnnotations []string `json:"ingressCertificateAnnotations,omitempty"`
	// AddressAnnotations, on a Service, choose its load balancer's address.
	AddressAnnotations []string `json:"addressAnnotations,omitempty"`
	// IngressActions is for an ingress controller whose backends may name actions.
	IngressActions ingressActions `json:"ingressActions,omitzero"`
	// RewriteAnnotations, on an Ingress, have the path that its backends get. Its paths are then regular expressions.
	RewriteAnnotations []string `json:"rewriteAnnotations,omitempty"`
	// PatternAnnotations, on an Ingress, make its paths regular expressions for the start of a path, in any case.
	PatternAnnotations []string `json:"patternAnnotations,omitempty"`
	// TakesTargetPort is an ingress controller that lets a backend name a Service's targetPort in place of its port.
	TakesTargetPort string `json:"takesTargetPort,omitempty"`
	// NeedsClass is for an ingress controller that ignores an Ingress with no class, unless it has a flag.
	NeedsClass struct {
		Controller string `json:"controller"`
		UnlessFlag string `json:"unlessFlag"`
	} `json:"needsClass,omitzero"`
}

var traffic = load[trafficEntry]("traffic.yaml")

func isApp(podLabels map[string]string, appOf func(trafficEntry) string) bool {
	return slices.ContainsFunc(traffic(), func(e trafficEntry) bool {
		app := appOf(e)
		return app != "" && (podLabels["k8s-app"] == app || podLabels["app"] == app)
	})
}

// IsAPIServerTunnel reports whether the API server makes its calls into the cluster through a pod.
func IsAPIServerTunnel(podLabels map[string]string) bool {
	return isApp(podLabels, func(e trafficEntry) string { return e.TunnelApp })
}

// IsDNSCache reports whether a pod answers the DNS queries of its node.
func IsDNSCache(podLabels map[string]string) bool {
	return isApp(podLabels, func(e trafficEntry) string { return e.DNSCacheApp })
}

// EnforcesNoPolicies reports whether a pod is a network agent that ignores NetworkPolicies.
func EnforcesNoPolicies(podLabels map[string]string) bool {
	return isApp(podLabels, func(e trafficEntry) string { return e.AgentWithoutPoliciesApp })
}

// firstAnnotation returns the value of the first annotation that keysOf names, and that is not switched off.
func firstAnnotation(annotations map[string]string, keysOf func(trafficEntry) []string) string {
	for _, e := range traffic() {
		for _, key := range keysOf(e) {
			if value := annotations[key]; value != "" && value != "false" {
				return value
			}
		}
	}
	return ""
}

// RestartsOnNewConfig reports whether a workload's pods are replaced when its ConfigMaps or Secrets change.
func RestartsOnNewConfig(annotations map[string]string) bool {
	return firstAnnotation(annotations, func(e trafficEntry) []string { return e.RestartAnnotations }) != ""
}

// AsksForCertificates reports whether the TLS Secrets of an Ingress or a Gateway are created for it.
func AsksForCertificates(annotations map[string]string, isIngress bool) bool {
	return firstAnnotation(annotations, func(e trafficEntry) []string {
		if isIngress {
			return slices.Concat(e.CertificateAnnotations, e.IngressCertificateAnnotations)
		}
		return e.CertificateAnnotations
	}) != ""
}

// ChosenAddress returns the address, or the name of the address, that a Service's annotations choose for it.
func ChosenAddress(annotations map[string]string) string {
	return firstAnnotation(annotations, func(e trafficEntry) []string { return e.AddressAnnotations })
}

// RewriteTarget returns the path that the annotations of an Ingress have its backends get, or "".
func RewriteTarget(annotations map[string]string) string {
	return firstAnnotation(annotations, func(e trafficEntry) []string { return e.RewriteAnnotations })
}

// PathsArePatterns reports whether the annotations of an Ingress make its paths regular expressions.
func PathsArePatterns(annotations map[string]string) bool {
	return firstAnnotation(annotations, func(e trafficEntry) []string { return e.PatternAnnotations }) != ""
}

// TakesTargetPort reports whether an ingress controller lets a backend name a Service's targetPort.
func TakesTargetPort(controller string) bool {
	return controller != "" && slices.ContainsFunc(traffic(), func(e trafficEntry) bool {
		return e.TakesTargetPort == controller
	})
}

// FlagForClasslessIngresses returns the flag without which an ingress controller ignores an Ingress that has no class.
// It is empty if the controller is not known to ignore one.
func FlagForClasslessIngresses(controller string) string {
	for _, e := range traffic() {
		if e.NeedsClass.Controller == controller {
			return e.NeedsClass.UnlessFlag
		}
	}
	return ""
}
