package change

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// exchange is one HTTP request with its answer. Its methods work out what the request did.
type exchange struct {
	info          *request.RequestInfo
	dryRunInQuery bool
	// before is the object before an update or a patch, in JSON.
	before []byte
	// sent is the body of the request, which may be protobuf.
	sent []byte
	// code is the HTTP status, and answer is the body of the response, in JSON.
	code   int
	answer []byte
}

func (e exchange) resource() schema.GroupResource {
	return schema.GroupResource{Group: e.info.APIGroup, Resource: e.info.Resource}
}

func (e exchange) refused() bool { return e.code >= http.StatusBadRequest }

func (e exchange) isEviction() bool { return e.info.Subresource == "eviction" }

// requests returns the exchange as a Request about object.
// A deletecollection is followed by one more Request for each object that it deleted.
func (e exchange) requests(object kube.Ref) []Request {
	// The URL of a creation has no name. The answer comes first, since the server may have generated the name.
	if object.Name == "" {
		object.Name = metadataIn(e.answer, "name")
	}
	if object.Name == "" {
		object.Name = metadataIn(e.sent, "name")
	}
	q := Request{
		Verb:          e.info.Verb,
		Resource:      e.resource(),
		Subresource:   e.info.Subresource,
		Object:        object,
		Selector:      e.info.LabelSelector,
		FieldSelector: e.info.FieldSelector,
		SetsReplicas:  setsReplicas(e.sent),
	}
	switch {
	case e.refused():
		q.Refusal = &Refusal{Code: int32(e.code), Message: http.StatusText(e.code)}
		_ = json.Unmarshal(e.answer, q.Refusal) // not every refusal is a Status
	case e.isDryRun():
		// A dry run has no action.
	case q.Verb == "deletecollection":
		return append([]Request{q}, deletionsIn(q, e.answer)...)
	case e.isEviction():
		q.Action = report.Evicted
	case q.Verb == "delete":
		q.Action = report.Deleted
	case e.code == http.StatusCreated:
		// A review, such as a SubjectAccessReview, also gets this code. It is not stored, and so has no UID.
		if q.Subresource == "" && metadataIn(e.answer, "uid") != "" {
			q.Action = report.Created
			q.after = e.answer
		}
	case e.before != nil:
		before, after := objectIn(e.before), objectIn(e.answer)
		q.Fields = ChangedFields(before, after)
		if replicas := replicasOf(after); replicas < replicasOf(before) {
			q.CutReplicasTo = &replicas
		}
		if len(q.Fields) > 0 {
			q.Action = report.Updated
			q.before = e.before
			q.after = e.answer
		}
	}
	return []Request{q}
}

// deletionsIn returns a deletion for each object that the answer to a deletecollection lists.
func deletionsIn(collection Request, answer []byte) []Request {
	var list metav1.PartialObjectMetadataList
	_ = json.Unmarshal(answer, &list) // an aggregated API may answer with anything
	var deletions []Request
	for _, item := range list.Items {
		q := collection
		q.Object = q.Object.GroupKind().Named(item.Namespace, item.Name)
		q.Action = report.Deleted
		deletions = append(deletions, q)
	}
	return deletions
}

// isDryRun reports whether the request is a dry run. A deletion or an eviction may say so in its body.
func (e exchange) isDryRun() bool {
	if e.dryRunInQuery {
		return true
	}
	if !strings.HasPrefix(e.info.Verb, "delete") && !e.isEviction() {
		return false
	}
	// Typed clients send the options as protobuf.
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(e.sent, nil, nil)
	switch sent := decoded.(type) {
	case *metav1.DeleteOptions:
		return len(sent.DryRun) > 0
	case *policyv1.Eviction:
		return sent.DeleteOptions != nil && len(sent.DeleteOptions.DryRun) > 0
	}
	return bytes.Contains(e.sent, []byte(`"dryRun":[`)) // JSON that names no kind does not decode
}

// metadataIn returns a field of the metadata of an object in JSON, or "".
func metadataIn(body []byte, field string) string {
	value, _, _ := unstructured.NestedString(objectIn(body), "metadata", field)
	return value
}

// protobufPrefix begins every object in protobuf. See k8s.io/apimachinery/pkg/runtime/serializer/protobuf/protobuf.go.
const protobufPrefix = "k8s\x00"

// setsReplicas reports whether the body of a request gives a number of replicas, and does not leave it to the default.
func setsReplicas(body []byte) bool {
	type operation struct{ Op, Path string }
	var jsonPatch []operation
	if json.Unmarshal(body, &jsonPatch) == nil {
		return slices.ContainsFunc(jsonPatch, func(o operation) bool {
			return o.Path == "/spec/replicas" && (o.Op == "add" || o.Op == "replace")
		})
	}
	if bytes.HasPrefix(body, []byte(protobufPrefix)) {
		return true // a typed client sends the whole object as it has read it, with its replicas
	}
	object := objectIn(body)
	replicas, _, _ := unstructured.NestedFieldNoCopy(object, "spec", "replicas")
	return replicas != nil || object["kind"] == "Scale" // the JSON of a Scale omits zero replicas
}

// replicasOf returns the spec.replicas of a decoded object, or zero.
func replicasOf(object map[string]any) int {
	replicas, _, _ := unstructured.NestedFloat64(object, "spec", "replicas")
	return int(replicas)
}
