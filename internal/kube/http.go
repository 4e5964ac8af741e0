package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KubectlAgent is how kubectl's user agent begins. It is also kubectl's field manager where a command names none.
const KubectlAgent = "kubectl"

// TwinGroup is the group of a twin's own clients, such as its controllers and kubelets. It marks them in the audit log.
const TwinGroup = "kubedry:twin"

// DrillUser is the administrator as whom a drill breaks and checks a lab. The lab's audit log leaves out its requests.
const DrillUser = "kubedry:drill"

// RoundTripFunc adapts a function to http.RoundTripper, to wrap or replace the transport of a rest.Config.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// ReplyJSON answers a request with a value.
func ReplyJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// JSONResponse returns the response that a RoundTripFunc gives to answer a request with a value.
func JSONResponse[T any](r *http.Request, status int, value T) (*http.Response, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode:    status,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       r,
	}, nil
}

// ErrorResponse turns an error of the API server back into its response. It returns any other error as it is.
func ErrorResponse(r *http.Request, err error) (*http.Response, error) {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return nil, err
	}
	status := statusBody(refusal)
	return JSONResponse(r, int(status.Code), status)
}

// ReplyError answers a request with an error, as the API server would.
func ReplyError(w http.ResponseWriter, refusal apierrors.APIStatus) {
	status := statusBody(refusal)
	ReplyJSON(w, int(status.Code), status)
}

// statusBody returns the Status of an error with its kind and version, without which a client cannot decode it.
func statusBody(refusal apierrors.APIStatus) metav1.Status {
	status := refusal.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return status
}

// ReplaceParameter returns a transport that gives a query parameter another value, in the requests that have it.
func ReplaceParameter(next http.RoundTripper, name, value string) http.RoundTripper {
	return RoundTripFunc(func(request *http.Request) (*http.Response, error) {
		if query := request.URL.Query(); query.Has(name) {
			query.Set(name, value)
			request = request.Clone(request.Context())
			request.URL.RawQuery = query.Encode()
		}
		return next.RoundTrip(request)
	})
}
