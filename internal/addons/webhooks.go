package addons

import (
	"encoding/json"
	"io"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/memnet"
)

// webhook answers as the most agreeable webhook would. The v1beta1 reviews have
// the same form as v1, so each reply keeps the version of its request.
func (g *Gateway) webhook(name string) http.RoundTripper {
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
			g.ledger.Note("These conversion webhooks were not run. They are taken to change only the apiVersion", name)
			reply, err = convert(body)
		default:
			g.ledger.Note("These admission webhooks were not run. They are taken to admit every request unchanged", name)
			reply, err = admit(body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writeJSON(w, http.StatusOK, reply)
	}))
}

func admit(body []byte) (runtime.Object, error) {
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{}}
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	return &admissionv1.AdmissionReview{
		TypeMeta: review.TypeMeta,
		Response: &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true},
	}, nil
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

func writeJSON(w http.ResponseWriter, status int, object runtime.Object) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object) // fails only if the caller has gone
}
