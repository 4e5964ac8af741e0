package kubectl

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestOnlyWritesAreMadeStrict(t *testing.T) {
	for query, want := range map[string]string{
		"fieldValidation=Ignore&force=true": "fieldValidation=Strict&force=true",
		"limit=1":                           "limit=1",
	} {
		var got string
		transport := withStrictValidation(kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			got = r.URL.RawQuery
			return httptest.NewRecorder().Result(), nil
		}))
		response, err := transport.RoundTrip(httptest.NewRequest(http.MethodPatch, "/api?"+query, nil))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
