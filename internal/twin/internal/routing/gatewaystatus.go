package routing

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
)

// The fields, the conditions and the reasons are those of apis/v1 in github.com/kubernetes-sigs/gateway-api.
const (
	accepted     = "Accepted"
	programmed   = "Programmed"
	resolvedRefs = "ResolvedRefs"
)

type gatewayStatus struct {
	Addresses  []gatewayAddress   `json:"addresses,omitempty"`
	Conditions []metav1.Condition `json:"conditions"`
	Listeners  []listenerStatus   `json:"listeners,omitempty"`
}

type gatewayAddress struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

type listenerStatus struct {
	Name           string                 `json:"name"`
	SupportedKinds []gatewayapi.Reference `json:"supportedKinds"`
	AttachedRoutes int                    `json:"attachedRoutes"`
	Conditions     []metav1.Condition     `json:"conditions"`
}

type routeStatus struct {
	Parents []parentStatus `json:"parents"`
}

type parentStatus struct {
	ParentRef      gatewayapi.Reference `json:"parentRef"`
	ControllerName string               `json:"controllerName"`
	Conditions     []metav1.Condition   `json:"conditions"`
}

type status interface {
	kube.Conditions | gatewayStatus | routeStatus
}

// statusOf decodes an object's status. What does not fit is left zero.
func statusOf[T status](object *unstructured.Unstructured) T {
	var decoded T
	fields, _ := object.Object["status"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &decoded)
	return decoded
}

// setStatus has a plan write the status of an object, unless the object has that status or is as it was copied.
func setStatus[T status](p *Planner, plan *Plan, object *unstructured.Unstructured, wanted T) {
	if p.IsAsCopied(object) || equality.Semantic.DeepEqual(statusOf[T](object), wanted) {
		return
	}
	object = object.DeepCopy()
	object.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted) // this cannot fail
	plan.Resources = append(plan.Resources, object)
}

// setCondition sets a condition of an object, which is true unless there is a problem.
func setCondition(conditions *[]metav1.Condition, object metav1.Object, conditionType string, why problem) {
	condition := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionTrue, ObservedGeneration: object.GetGeneration(),
		Reason: cmp.Or(why.reason, conditionType), Message: why.message,
	}
	if why != (problem{}) {
		condition.Status = metav1.ConditionFalse
	}
	meta.SetStatusCondition(conditions, condition)
}

func (p *Planner) setClassStatus(plan *Plan, class *unstructured.Unstructured) {
	wanted := statusOf[kube.Conditions](class)
	setCondition(&wanted.Conditions, class, accepted, problem{})
	setStatus(p, plan, class, wanted)
}

func (p *Planner) setGatewayStatus(plan *Plan, g *gateway, addresses []address) {
	old := statusOf[gatewayStatus](g.object)
	wanted := gatewayStatus{Conditions: old.Conditions}
	var noAddress problem
	if len(addresses) == 0 {
		noAddress = problem{"AddressNotAssigned", "The Gateway's proxy has no ready pod or no address"}
	}
	setCondition(&wanted.Conditions, g.object, accepted, problem{})
	setCondition(&wanted.Conditions, g.object, programmed, noAddress)
	for _, a := range addresses {
		if a.ip != "" {
			wanted.Addresses = append(wanted.Addresses, gatewayAddress{"IPAddress", a.ip})
		} else {
			wanted.Addresses = append(wanted.Addresses, gatewayAddress{"Hostname", a.hostname})
		}
	}
	for _, l := range g.listeners {
		one := listenerStatus{Name: l.spec.Name, AttachedRoutes: l.attachedRoutes}
		if i := slices.IndexFunc(old.Listeners, func(s listenerStatus) bool { return s.Name == one.Name }); i >= 0 {
			one.Conditions = old.Listeners[i].Conditions
		}
		var unsupported, invalid problem
		one.SupportedKinds = []gatewayapi.Reference{{Group: new(kube.GatewayGroup), Kind: kube.KindHTTPRoute.Kind}}
		if !speaksHTTP(l.spec) {
			one.SupportedKinds = []gatewayapi.Reference{}
			unsupported = problem{"UnsupportedProtocol", "Only HTTP and HTTPS are simulated"}
		}
		if why := cmp.Or(unsupported, l.unresolved); why != (problem{}) {
			invalid = problem{"Invalid", why.message}
		}
		setCondition(&one.Conditions, g.object, accepted, unsupported)
		setCondition(&one.Conditions, g.object, resolvedRefs, l.unresolved)
		setCondition(&one.Conditions, g.object, programmed, invalid)
		wanted.Listeners = append(wanted.Listeners, one)
	}
	setStatus(p, plan, g.object, wanted)
}

func (p *Planner) setRouteStatus(plan *Plan, route *unstructured.Unstructured, attachments []attachment) {
	old := statusOf[routeStatus](route).Parents
	// A parent that is no Gateway, such as the Service of a mesh, has a controller of its own.
	wanted := routeStatus{Parents: slices.DeleteFunc(append([]parentStatus{}, old...), func(s parentStatus) bool {
		return s.ParentRef.Resolve(kube.KindGateway, "").Is(kube.KindGateway)
	})}
	for _, a := range attachments {
		one := parentStatus{ParentRef: a.parent, ControllerName: a.controller}
		isSame := func(s parentStatus) bool { return equality.Semantic.DeepEqual(s.ParentRef, a.parent) }
		if i := slices.IndexFunc(old, isSame); i >= 0 {
			one.Conditions = old[i].Conditions
		}
		setCondition(&one.Conditions, route, accepted, a.refused)
		setCondition(&one.Conditions, route, resolvedRefs, a.unresolved)
		wanted.Parents = append(wanted.Parents, one)
	}
	setStatus(p, plan, route, wanted)
}
