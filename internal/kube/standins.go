package kube

import "k8s.io/apimachinery/pkg/runtime/schema"

// The custom resources whose operators a twin stands in for, by making the Secret that each names.
var (
	Certificates    = schema.GroupResource{Group: "cert-manager.io", Resource: "certificates"}
	ExternalSecrets = schema.GroupResource{Group: "external-secrets.io", Resource: "externalsecrets"}
)

// HasStandIn reports whether a twin does the work of resource's operator.
func HasStandIn(resource schema.GroupResource) bool {
	return resource == Certificates || resource == ExternalSecrets
}
