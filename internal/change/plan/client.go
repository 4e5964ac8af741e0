package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// requestTimeout is a little more than the API server's default, in k8s.io/apiserver/pkg/server/config.go.
const requestTimeout = 65 * time.Second

// Client reads objects of any kind, and sends steps. Its exported methods write nothing.
type Client struct{ api rest.Interface }

// NewClient returns a client of the cluster that config leads to.
func NewClient(config *rest.Config) (Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.ContentConfig = rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Client{}, err
	}
	return Client{client.RESTClient()}, nil
}

// Get returns the target, or nil if it does not exist.
func (c Client) Get(ctx context.Context, t Target) (*unstructured.Unstructured, error) {
	object, err := decode(c.api.Get().AbsPath(t.objectPath()).Do(ctx))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// WholeObject returns a version of the target as it is, unless the target is a scale subresource.
// For that it reads the object that is scaled, and returns nil if the object is gone.
func (c Client) WholeObject(
	ctx context.Context, t Target, object *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if t.Subresource != "scale" {
		return object, nil
	}
	t.Subresource = ""
	return c.Get(ctx, t)
}

// DryRun returns the server's refusal of a step, or nil if the server would accept the step.
func (c Client) DryRun(ctx context.Context, s Step) error {
	_, err := c.dryRun(ctx, s)
	return err
}

// Admit returns the object that the server would store for a step. It writes nothing.
func (c Client) Admit(ctx context.Context, s Step) (*unstructured.Unstructured, error) {
	answer, err := c.dryRun(ctx, s)
	return answer.object, err
}

// response is the server's answer to a request that it accepted.
type response struct {
	object *unstructured.Unstructured
	code   int
}

// dryRun sends a step as a dry run, with strict validation of its fields.
func (c Client) dryRun(ctx context.Context, s Step) (response, error) {
	query := url.Values{}
	maps.Copy(query, s.Query)
	query.Set("dryRun", metav1.DryRunAll)
	s.Query = query
	if s.Method != http.MethodDelete {
		if !s.Lenient {
			query.Set("fieldValidation", metav1.FieldValidationStrict)
		}
		return c.send(ctx, s)
	}
	// A deletion that has a body ignores its query: see k8s.io/apiserver/pkg/endpoints/handlers/delete.go.
	s, err := s.withBodyField([]any{metav1.DryRunAll}, "dryRun")
	if err != nil {
		return response{}, err
	}
	return c.send(ctx, s)
}

// send makes a step's request.
func (c Client) send(ctx context.Context, s Step) (response, error) {
	urlPath := s.objectPath()
	if s.Method == http.MethodPost {
		urlPath = s.collectionPath()
	}
	contentType := cmp.Or(s.ContentType, runtime.ContentTypeJSON)
	req := c.api.Verb(s.Method).AbsPath(urlPath).SetHeader("Content-Type", contentType).Body(s.Body)
	for name := range s.Query {
		req.Param(name, s.Query.Get(name))
	}
	var code int
	object, err := decode(req.Do(ctx).StatusCode(&code))
	return response{object, code}, err
}

// patchMetadata merges those fields into the target's metadata, and returns the object as it is then.
func (c Client) patchMetadata(
	ctx context.Context, t Target, metadata metav1.ObjectMeta,
) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
	if err != nil {
		return nil, err
	}
	patch := Step{Method: http.MethodPatch, ContentType: string(types.MergePatchType), Body: body}
	patch.Target = t
	answer, err := c.send(ctx, patch)
	return answer.object, err
}

func decode(result rest.Result) (*unstructured.Unstructured, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(body); err != nil { // the error would quote the body
		return nil, errors.New("the server's answer is not an object")
	}
	return object, nil
}

// IsRefusal reports whether err is the server's answer that it did not do what was asked.
// After any other error, such as a timeout, the write may or may not have been made.
func IsRefusal(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError
}
