// Package gatewayapi has as much of Gateway API's types as kubedry reads, and the rules by which a route attaches to a
// Gateway. The fields and their defaults are those of apis/v1 in github.com/kubernetes-sigs/gateway-api. Readers apply
// the defaults too, since a CRD may have no schema.
package gatewayapi

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// GatewayNameLabel is on the pods that a controller runs for a Gateway.
const GatewayNameLabel = kube.GatewayGroup + "/gateway-name"

// SpecOf decodes an object's spec. One that is malformed is empty, as it is to a controller.
func SpecOf[T GatewaySpec | RouteSpec | HTTPRouteSpec | grantSpec](object *unstructured.Unstructured) T {
	var spec, empty T
	fields, _ := object.Object["spec"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) != nil {
		return empty
	}
	return spec
}

// Reference names a parent, a backend or a certificate.
type Reference struct {
	Group       *string `json:"group,omitempty"`
	Kind        string  `json:"kind,omitempty"`
	Namespace   string  `json:"namespace,omitempty"`
	Name        string  `json:"name,omitempty"`
	SectionName string  `json:"sectionName,omitempty"`
	Port        int32   `json:"port,omitempty"`
	Weight      *int32  `json:"weight,omitempty"`
}

// Resolve returns the object that a reference names from a namespace, given the kind that it has by default.
func (r Reference) Resolve(kind kube.Kind, namespace string) kube.Ref {
	named := kube.Kind{Group: ptr.Deref(r.Group, kind.Group), Kind: cmp.Or(r.Kind, kind.Kind)}
	return named.Named(cmp.Or(r.Namespace, namespace), r.Name)
}

// GatewaySpec is the spec of a Gateway.
type GatewaySpec struct {
	GatewayClassName string     `json:"gatewayClassName"`
	Listeners        []Listener `json:"listeners"`
}

// Listener is a port and a host name on which a Gateway takes requests.
type Listener struct {
	Name     string `json:"name"`
	Hostname string `json:"hostname"`
	Port     int32  `json:"port"`
	Protocol string `json:"protocol"`
	TLS      struct {
		CertificateRefs []Reference `json:"certificateRefs"`
	} `json:"tls"`
	AllowedRoutes struct {
		Namespaces struct {
			From     string                `json:"from"`
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"namespaces"`
		Kinds []Reference `json:"kinds"`
	} `json:"allowedRoutes"`
}

// RouteSpec is what the specs of an HTTPRoute and a GRPCRoute have in common.
type RouteSpec struct {
	ParentRefs []Reference `json:"parentRefs"`
	Hostnames  []string    `json:"hostnames"`
	Rules      []struct {
		BackendRefs []Reference `json:"backendRefs"`
	} `json:"rules"`
}

// HTTPRouteSpec is the spec of an HTTPRoute.
type HTTPRouteSpec struct {
	ParentRefs []Reference `json:"parentRefs"`
	Hostnames  []string    `json:"hostnames"`
	Rules      []struct {
		Matches     []Match     `json:"matches"`
		Filters     []Filter    `json:"filters"`
		BackendRefs []Reference `json:"backendRefs"`
	} `json:"rules"`
}

// Match is what a request must have for a rule to apply.
type Match struct {
	Path        Value   `json:"path"`
	Method      string  `json:"method"`
	Headers     []Value `json:"headers"`
	QueryParams []Value `json:"queryParams"`
}

// Value is a path, a header or a query parameter. In a match, Type says how it is compared.
type Value struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Value string `json:"value"`
}

// These are the types of a Value.
const (
	Exact             = "Exact"
	PathPrefix        = "PathPrefix"
	RegularExpression = "RegularExpression"
)

// Filter changes a request or its response. Only one of its fields is set.
type Filter struct {
	RequestHeaderModifier  HeaderModifier `json:"requestHeaderModifier"`
	ResponseHeaderModifier HeaderModifier `json:"responseHeaderModifier"`
	RequestRedirect        *URLModifier   `json:"requestRedirect"`
	URLRewrite             *URLModifier   `json:"urlRewrite"`
}

// HeaderModifier changes the headers of a request or a response.
type HeaderModifier struct {
	Set    []Value  `json:"set"`
	Add    []Value  `json:"add"`
	Remove []string `json:"remove"`
}

// URLModifier is a redirect or a rewrite. A rewrite has only Hostname and Path.
type URLModifier struct {
	Scheme     string `json:"scheme"`
	Hostname   string `json:"hostname"`
	Port       int32  `json:"port"`
	StatusCode int    `json:"statusCode"`
	Path       struct {
		ReplaceFullPath    *string `json:"replaceFullPath"`
		ReplacePrefixMatch *string `json:"replacePrefixMatch"`
	} `json:"path"`
}

type grantSpec struct {
	From []Reference `json:"from"`
	To   []Reference `json:"to"`
}
