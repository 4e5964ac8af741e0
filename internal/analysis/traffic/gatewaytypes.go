package traffic

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has as much of Gateway API's types as a trial reads. The fields and their defaults are those of
// apis/v1 in github.com/kubernetes-sigs/gateway-api. A default is applied here too, since a CRD may have no schema.

// gatewayNameLabel is on the pods that a controller runs for a Gateway.
const gatewayNameLabel = kube.GatewayGroup + "/gateway-name"

// reference names a parent, a backend or a certificate.
type reference struct {
	Group       *string `json:"group"`
	Kind        string  `json:"kind"`
	Namespace   string  `json:"namespace"`
	Name        string  `json:"name"`
	SectionName string  `json:"sectionName"`
	Port        int32   `json:"port"`
	Weight      *int32  `json:"weight"`
}

// resolve returns the object that a reference names from a namespace, given the kind that it has by default.
func (r reference) resolve(kind kube.Kind, namespace string) kube.Ref {
	named := kube.Kind{Group: ptr.Deref(r.Group, kind.Group), Kind: cmp.Or(r.Kind, kind.Kind)}
	return named.Named(cmp.Or(r.Namespace, namespace), r.Name)
}

// routeSpec is that of an HTTPRoute or a GRPCRoute.
type routeSpec struct {
	ParentRefs []reference `json:"parentRefs"`
	Hostnames  []string    `json:"hostnames"`
	Rules      []struct {
		BackendRefs []reference `json:"backendRefs"`
	} `json:"rules"`
}

type gatewaySpec struct {
	GatewayClassName string     `json:"gatewayClassName"`
	Listeners        []listener `json:"listeners"`
}

type listener struct {
	Name     string `json:"name"`
	Hostname string `json:"hostname"`
	Port     int32  `json:"port"`
	Protocol string `json:"protocol"`
	TLS      struct {
		CertificateRefs []reference `json:"certificateRefs"`
	} `json:"tls"`
	AllowedRoutes struct {
		Namespaces struct {
			From     string                `json:"from"`
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"namespaces"`
		Kinds []reference `json:"kinds"`
	} `json:"allowedRoutes"`
}

type referenceGrantSpec struct {
	From []reference `json:"from"`
	To   []reference `json:"to"`
}

// specOf decodes an object's spec. One that is malformed is empty, as it is to a controller.
func specOf[T any](object *unstructured.Unstructured) T {
	var spec, empty T
	fields, _ := object.Object["spec"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) != nil {
		return empty
	}
	return spec
}

// BackendRef is an entry of backendRefs in one of the rules of an HTTPRoute or a GRPCRoute.
type BackendRef struct {
	Rule, Index int
	Object      kube.Ref
	Port        int32
}

// BackendRefsOf returns the backends of a route of Gateway API. It returns none if s has no such route.
func BackendRefsOf(s *observe.State, route kube.Ref) []BackendRef {
	var refs []BackendRef
	for _, o := range observe.InNamespace(s.Routing, route.Namespace) {
		if kube.RefOf(o) != route {
			continue
		}
		for i, rule := range specOf[routeSpec](o).Rules {
			for j, backend := range rule.BackendRefs {
				refs = append(refs, BackendRef{i, j, backend.resolve(kube.KindService, route.Namespace), backend.Port})
			}
		}
	}
	return refs
}
