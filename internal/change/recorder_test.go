package change

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// serveConfigMaps has discovery for ConfigMaps, and answers every other request with a list of two.
func serveConfigMaps(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	switch r.URL.Path {
	case "/api":
		fmt.Fprint(w, `{"versions":["v1"]}`)
	case "/apis":
		fmt.Fprint(w, `{}`)
	case "/api/v1":
		fmt.Fprint(w, `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true}]}`)
	default:
		fmt.Fprint(w, `{"items":[{"metadata":{"namespace":"shop","name":"a"}},`+
			`{"metadata":{"namespace":"shop","name":"b"}}]}`)
	}
}

func TestDeleteCollectionIsADeletionOfEachObject(t *testing.T) {
	transport := kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		response := httptest.NewRecorder()
		serveConfigMaps(response, r)
		return response.Result(), nil
	})
	config := &rest.Config{Host: "https://twin.invalid", Transport: transport}
	recorder, err := NewRecorder(config)
	if err != nil {
		t.Fatal(err)
	}
	config = rest.CopyConfig(config)
	config.Transport = recorder
	config.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("shop")
	changesAfter := func(options metav1.DeleteOptions) []report.Change {
		if err := client.DeleteCollection(t.Context(), options, metav1.ListOptions{}); err != nil {
			t.Fatal(err)
		}
		return NewRecord(Intent{}, recorder.Requests(strings.Clone)...).Changes()
	}

	if got := changesAfter(metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); len(got) > 0 {
		t.Errorf("a dry run changed %v", got)
	}
	want := []report.Change{
		{Action: report.Deleted, Object: kube.KindConfigMap.Named("shop", "a")},
		{Action: report.Deleted, Object: kube.KindConfigMap.Named("shop", "b")},
	}
	if got := changesAfter(metav1.DeleteOptions{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
