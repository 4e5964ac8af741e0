package standin

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

// webhook answers as the most agreeable webhook would, and adds to pods what was added to others. The v1beta1 reviews have
// the same form as v1, so each reply keeps the version of its request.
func (g *Gateway) webhook(name string) http.RoundTripper {
	note := func(summary string) {
		if !strings.HasPrefix(name, snapshot.UnreadWebhookHost) {
			g.assumed.Note(summary, name)
		}
	}
	return memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		var kind metav1.TypeMeta
		if err == nil {
			err = json.Unmarshal(body, &kind)
		}
		var reply runtime.Object
		switch {
		case err != nil:
		case kind.Kind == "ConversionReview":
			note("These conversion webhooks were not run. They are taken to change only the apiVersion")
			reply, err = convert(body)
		default:
			note("These admission webhooks were not run. They are taken to admit every request unchanged")
			reply, err = g.admit(&url.URL{Host: r.Host, Path: r.URL.Path}, body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		kube.ReplyJSON(w, http.StatusOK, reply)
	}))
}

func (g *Gateway) admit(called *url.URL, body []byte) (runtime.Object, error) {
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{}}
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	var err error
	if s := g.cluster.Load(); s != nil && s.mutates(called) {
		if response.Patch, err = g.inject(review.Request); response.Patch != nil {
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
	}
	return &admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}, err
}

func convert(body []byte) (runtime.Object, error) {
	review := apiextensionsv1.ConversionReview{Request: &apiextensionsv1.ConversionRequest{}}
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON(raw.Raw); err != nil {
			return nil, err
		}
		object.SetAPIVersion(review.Request.DesiredAPIVersion)
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: &object})
	}
	return &apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response}, nil
}
