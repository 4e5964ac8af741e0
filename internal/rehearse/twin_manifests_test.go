package rehearse

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestLargeObjectsOfOneNameStayInOrder(t *testing.T) {
	large := strings.Repeat("x", validation.TotalAnnotationSizeLimitB)
	configMap := func(name, value string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {key: '" + value + "'}}\n"
	}
	decode := func(name, text string) manifest.File {
		file, err := manifest.Decode(name, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	describe := func(files []manifest.File) string {
		var words []string
		for _, file := range files {
			for _, object := range file.Objects {
				words = append(words, file.Name+":"+object.GetName())
			}
		}
		return strings.Join(words, " ")
	}

	groups, small := splitBySize([]manifest.File{
		decode("one", configMap("a", large)+configMap("b", "")+configMap("c", large)),
		decode("two", configMap("a", large)+configMap("d", "")),
	})
	var got []string
	for _, files := range append(groups, small) {
		got = append(got, describe(files))
	}
	if want := []string{"one:a two:a", "one:c", "one:b two:d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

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
