package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// requestTimeout is the API server's own, and a little more.
const requestTimeout = 65 * time.Second

// Client reads and writes objects of any kind.
type Client struct{ rest rest.Interface }

// NewClient returns a client of the cluster of config.
func NewClient(config *rest.Config) (Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.ContentConfig = requestTimeout, rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Client{}, err
	}
	return Client{client.RESTClient()}, nil
}

// Get returns the target, or nil if there is none.
func (c Client) Get(ctx context.Context, t Target) (*unstructured.Unstructured, error) {
	object, err := decode(c.rest.Get().AbsPath(t.path()).Do(ctx))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Whole returns the object of which o, the target, may be only the Scale. It returns nil if that is gone.
func (c Client) Whole(ctx context.Context, t Target, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if t.Subresource != "scale" {
		return o, nil
	}
	t.Subresource = ""
	return c.Get(ctx, t)
}

// Try returns the server's answer to a dry run of s.
func (c Client) Try(ctx context.Context, s Step) error {
	_, _, err := c.dryRun(ctx, s)
	return err
}

// send makes a step's request, and returns the answer and its status code.
func (c Client) send(ctx context.Context, s Step) (answer *unstructured.Unstructured, code int, err error) {
	at := s.path()
	if s.Method == http.MethodPost {
		at = s.collection()
	}
	request := c.rest.Verb(s.Method).AbsPath(at).SetHeader("Content-Type", cmp.Or(s.ContentType, runtime.ContentTypeJSON)).Body(s.Body)
	for name := range s.Query {
		request.Param(name, s.Query.Get(name))
	}
	answer, err = decode(request.Do(ctx).StatusCode(&code))
	return answer, code, err
}

func decode(result rest.Result) (*unstructured.Unstructured, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(body) != nil { // its error would quote the body
		return nil, errors.New("the server's answer is not an object")
	}
	return object, nil
}

// IsRefusal reports whether err is the server's word that it did not do what was asked.
func IsRefusal(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError
}

// with returns s with one field of its body set.
func (s Step) with(value any, field ...string) (Step, error) {
	var body any = map[string]any{}
	if len(s.Body) > 0 && utiljson.Unmarshal(s.Body, &body) != nil {
		return s, fmt.Errorf("the request for %s is not JSON", s.Object)
	}
	var err error
	switch document := body.(type) {
	case []any: // a JSON patch
		body = slices.Concat(document, []any{map[string]any{"op": "add", "path": "/" + path.Join(field...), "value": value}})
	case map[string]any:
		err = unstructured.SetNestedField(document, value, field...)
	}
	if err != nil {
		return s, fmt.Errorf("the request for %s has no proper %s", s.Object, field[0])
	}
	s.Body, err = json.Marshal(body)
	return s, err
}
