package live

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// server is a cluster that throttles, expires continue tokens, forbids some lists and fails others.
// It fails the test on anything but a read.
type server struct {
	t  *testing.T
	mu sync.Mutex
	// asked counts the requests for each path.
	asked map[string]int
}

const pods = 1200

func resources(groupVersion string, kinds ...string) metav1.APIResourceList {
	list := metav1.APIResourceList{GroupVersion: groupVersion}
	for _, kind := range kinds {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: kind != "Node", Verbs: []string{"list"},
		})
	}
	return list
}

func group(name string) metav1.APIGroup {
	only := metav1.GroupVersionForDiscovery{GroupVersion: name + "/v1", Version: "v1"}
	return metav1.APIGroup{Name: name, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		s.t.Errorf("the source got %s %s", r.Method, r.URL)
	}
	s.mu.Lock()
	s.asked[r.URL.Path]++
	nth := s.asked[r.URL.Path]
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	send := json.NewEncoder(w).Encode
	switch r.URL.Path {
	case "/version":
		fmt.Fprint(w, `{"gitVersion":"v1.35.1"}`)
	case "/api":
		_ = send(metav1.APIVersions{Versions: []string{"v1"}})
	case "/apis":
		_ = send(metav1.APIGroupList{Groups: []metav1.APIGroup{group("dead.test"), group("converted.test")}})
	case "/api/v1":
		_ = send(resources("v1", "Pod", "Node", "Secret", "ConfigMap"))
	case "/apis/converted.test/v1":
		_ = send(resources("converted.test/v1", "Widget"))
	case "/apis/dead.test/v1":
		kube.ReplyError(w, apierrors.NewServiceUnavailable("no endpoints"))
	case "/apis/converted.test/v1/widgets":
		kube.ReplyError(w, apierrors.NewInternalError(errors.New("conversion webhook failed")))
	case "/api/v1/nodes":
		if nth < 2 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, `{"items":[{"metadata":{"name":"a"}}]}`)
	case "/api/v1/nodes/a/proxy/configz":
		fmt.Fprint(w, `{"kubeletconfig":{"allowedUnsafeSysctls":["net.core.*"]}}`)
	case "/api/v1/namespaces/mine/secrets":
		fmt.Fprint(w, `{"items":[{"metadata":{"name":"s","namespace":"mine"},"data":{"k":"aHVudGVyMg=="}}]}`)
	case "/api/v1/pods":
		if nth == 3 {
			kube.ReplyError(w, apierrors.NewResourceExpired("the token is too old"))
			return
		}
		from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		var page corev1.PodList
		for i := from; i < min(from+limit, pods); i++ {
			page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}})
		}
		if from+limit < pods {
			page.Continue = strconv.Itoa(from + limit)
		}
		_ = send(page)
	default:
		kube.ReplyError(w, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")))
	}
}

// inMemory returns the configuration of a client whose requests go straight to a new server, so that the waits
// between its retries can pass on a virtual clock.
func inMemory(t *testing.T) *rest.Config {
	s := &server{t: t, asked: map[string]int{}}
	transport := kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		s.ServeHTTP(recorder, r)
		return recorder.Result(), nil
	})
	return &rest.Config{Host: "http://cluster.test", Transport: transport}
}

func TestReadGoesOnPastTrouble(t *testing.T) { synctest.Test(t, testReadGoesOnPastTrouble) }

func testReadGoesOnPastTrouble(t *testing.T) {
	options := Options{Namespaces: []string{"mine", "theirs"}, Kubelets: true}
	copied, err := Read(t.Context(), inMemory(t), options)
	if err != nil {
		t.Fatal(err)
	}
	objects, err := copied.Objects()
	if err != nil {
		t.Fatal(err)
	}
	if got := len(snapshot.All[*corev1.Pod](objects)); got != pods {
		t.Errorf("got %d pods from a list whose token expired, want %d", got, pods)
	}
	if got := copied.Kubelets["a"].AllowedUnsafeSysctls; !slices.Equal(got, []string{"net.core.*"}) {
		t.Errorf("the node behind a 429 allows %v", got)
	}
	secrets := snapshot.All[*corev1.Secret](objects)
	if len(secrets) != 1 || string(secrets[0].Data["k"]) != "placeholder" {
		t.Errorf("got the Secrets %v", secrets)
	}
	if ahead := time.Until(copied.Taken); ahead < 30*time.Minute {
		t.Errorf("the copy is dated %s ahead, and the server's clock is an hour ahead", ahead)
	}
	var gaps []string
	for _, gap := range copied.Gaps {
		gaps = append(gaps, fmt.Sprint(gap.Name(), " ", gap.Cause, gap.ReadIn))
	}
	want := []string{
		"configmaps forbidden[]", "secrets forbidden[mine]", "widgets.converted.test failed[]", "dead.test failed[]",
	}
	if !slices.Equal(gaps, want) {
		t.Errorf("got the gaps %q, want %q", gaps, want)
	}
}

func TestClientCannotWrite(t *testing.T) {
	c, err := newClient(inMemory(t))
	if err != nil {
		t.Fatal(err)
	}
	err = c.RESTClient().Delete().AbsPath("/api/v1/nodes/a").Do(t.Context()).Error()
	if err == nil || !strings.Contains(err.Error(), "only reads") {
		t.Errorf("a delete gave %v", err)
	}
}
