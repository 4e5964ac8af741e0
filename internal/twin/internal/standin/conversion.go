package standin

import (
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

// conversionWebhooks converts custom resources between versions by changing nothing but their apiVersion.
type conversionWebhooks struct {
	responder
	env Env
}

func newConversionWebhooks(env Env) *conversionWebhooks {
	return &conversionWebhooks{responder: responder{described: described{standins.ConversionWebhooks}}, env: env}
}

func (c *conversionWebhooks) answer(call webhookCall) (*apiextensionsv1.ConversionReview, error) {
	if !c.accept("a call to " + call.webhook) {
		return nil, connectionRefused(call.request)
	}
	call.note(c.env.Assumed, "These conversion webhooks were not run. They are taken to change only the apiVersion")
	return changeAPIVersion(call.body)
}

// changeAPIVersion returns the reply to the ConversionReview in body.
func changeAPIVersion(body []byte) (*apiextensionsv1.ConversionReview, error) {
	var request apiextensionsv1.ConversionRequest
	review := apiextensionsv1.ConversionReview{Request: &request}
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	response := &apiextensionsv1.ConversionResponse{
		UID:    request.UID,
		Result: metav1.Status{Status: metav1.StatusSuccess},
	}
	for _, raw := range request.Objects {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON(raw.Raw); err != nil {
			return nil, err
		}
		object.SetAPIVersion(request.DesiredAPIVersion)
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: &object})
	}
	return &apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response}, nil
}
