package change

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Request is one request that a change made about an object or a list.
type Request struct {
	// Verb is the API server's word for the request, such as get, patch or deletecollection.
	Verb        string               `json:"verb"`
	Resource    schema.GroupResource `json:"resource"`
	Subresource string               `json:"subresource,omitempty"`
	Object      kube.Ref             `json:"object"`
	// Selector is the label selector of a list.
	Selector string `json:"selector,omitempty"`
	// FieldSelector is the field selector of a list.
	FieldSelector string `json:"-"`
	// Action is what the request did. It is empty for reads, refusals and writes that changed nothing.
	Action report.Action `json:"action,omitempty"`
	// Fields has the paths that an update changed.
	Fields []string `json:"fields,omitempty"`
	// SetsReplicas is set if the request itself gave a number of replicas.
	SetsReplicas bool `json:"setsReplicas,omitempty"`
	// CutReplicasTo is the object's new spec.replicas, if an update lowered that field.
	CutReplicasTo *int `json:"cutReplicasTo,omitempty"`
	// Refusal is the server's answer if that was an error.
	Refusal *Refusal `json:"refusal,omitempty"`
	// By is the workload whose pod made the request. It is zero if the change itself did.
	By kube.Ref `json:"by,omitzero"`
	// ByOperator is set if that pod ran its real program, and not a simulated kubectl.
	ByOperator bool `json:"byOperator,omitempty"`

	// at is when the request was answered.
	at time.Time
	// before and after are the object, in JSON, around a creation or an update. They may hold credentials.
	before, after []byte
	// mask hides, in a text, the credentials that the request's Recorder has seen. It may be nil.
	mask Masker
}

// Refusal is the API server's answer to a request that it did not carry out.
// It is the server's Status without the causes, which repeat the values that were sent.
type Refusal struct {
	Code    int32               `json:"code"`
	Reason  metav1.StatusReason `json:"reason,omitempty"`
	Message string              `json:"message"`
	Details *RefusalDetails     `json:"details,omitempty"`
}

// RefusalDetails names the object that a refusal is about, such as a namespace that was not found.
type RefusalDetails struct {
	Name  string `json:"name,omitempty"`
	Group string `json:"group,omitempty"`
	// Kind is the object's resource, such as namespaces, in all refusals but those of an invalid object.
	Kind string `json:"kind,omitempty"`
}

// Replaced returns the object as it was before an update. After any other request it is empty.
// Nothing in the object is masked, so it must not be shown.
func (q Request) Replaced() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: objectIn(q.before)}
}

// Written returns the object as a creation or an update left it. After any other request it is empty.
// Nothing in the object is masked, so it must not be shown.
func (q Request) Written() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: objectIn(q.after)}
}

// masked returns text without the credentials that the request's Recorder has seen.
func (q Request) masked(text string) string {
	if q.mask == nil {
		return text
	}
	return q.mask(text)
}

// objectIn decodes a JSON object. It returns nil for any other body, such as a JSON patch, which is a list.
func objectIn(body []byte) map[string]any {
	var object map[string]any
	_ = json.Unmarshal(body, &object)
	return object
}
