package restore

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/core/install"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
)

// mapStore has the values by their keys. Its revision is the number of its keys.
type mapStore map[string][]byte

func (s mapStore) Txn(request *pb.TxnRequest) (*pb.TxnResponse, error) {
	for _, op := range request.Success {
		s[string(op.GetRequestPut().Key)] = op.GetRequestPut().Value
	}
	return &pb.TxnResponse{Header: &pb.ResponseHeader{Revision: int64(len(s))}}, nil
}

func copied(apiVersion, kind, resource string, value snapshot.Value) snapshot.Object {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	value.GetObjectKind().SetGroupVersionKind(gvk)
	value.SetName("a")
	value.SetResourceVersion("424242")
	t := snapshot.Type{Group: gvk.Group, Version: gvk.Version, Kind: kind, Resource: resource}
	return snapshot.Object{Type: t, Value: value}
}

func TestWrite(t *testing.T) {
	shop := metav1.ObjectMeta{Namespace: "shop"}
	repeated := &corev1.Service{ObjectMeta: shop, Spec: corev1.ServiceSpec{ClusterIP: "repeat"}}
	secret := &corev1.Secret{ObjectMeta: shop, Data: map[string][]byte{"password": []byte("hunter2")}}
	objects := []snapshot.Object{
		copied("v1", "Node", "nodes", &corev1.Node{}),
		copied("v1", "Service", "services", &corev1.Service{ObjectMeta: shop}),
		copied("v1", "Service", "services", repeated),
		copied("v1", "Secret", "secrets", secret),
		copied("apps/v1", "Deployment", "deployments", &appsv1.Deployment{ObjectMeta: shop}),
		copied("apps/v9", "StatefulSet", "statefulsets", &appsv1.StatefulSet{ObjectMeta: shop}),
		copied("example.com/v1", "Service", "services", &metav1.PartialObjectMetadata{ObjectMeta: shop}),
	}
	cipher, _, err := aes.NewGCMTransformerWithUniqueKeyUnsafe()
	if err != nil {
		t.Fatal(err)
	}
	store := mapStore{}
	revision, err := Write(t.Context(), store, objects, cipher)
	if err != nil {
		t.Fatal(err)
	}

	want := []string{
		"/registry/deployments/shop/a",
		"/registry/example.com/services/shop/a",
		"/registry/minions/a",
		"/registry/secrets/shop/a",
		"/registry/services/specs/shop/a",
	}
	if got := slices.Sorted(maps.Keys(store)); !slices.Equal(got, want) || revision != int64(len(want)) {
		t.Errorf("at revision %d the keys are %q", revision, got)
	}
	if !json.Valid(store["/registry/example.com/services/shop/a"]) {
		t.Error("a custom resource is not stored as JSON")
	}
	for key, value := range store {
		for _, unwanted := range []string{"hunter2", "424242", "repeat"} {
			if bytes.Contains(value, []byte(unwanted)) {
				t.Errorf("%s holds %q", key, unwanted)
			}
		}
	}
}

func servicesAt(addresses ...string) []snapshot.Object {
	var objects []snapshot.Object
	for _, address := range addresses {
		objects = append(objects, snapshot.Object{Value: &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: address}}})
	}
	return objects
}

func TestServiceRanges(t *testing.T) {
	cidr := &networkingv1.ServiceCIDR{Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"172.20.0.0/16"}}}
	cidr.Name = "kubernetes"
	tests := []struct {
		name    string
		objects []snapshot.Object
		want    []string
	}{
		{"only a headless Service", servicesAt("None"), []string{"10.96.0.0/12"}},
		{"a ServiceCIDR", append(servicesAt("10.0.0.1"), snapshot.Object{Value: cidr}), []string{"172.20.0.0/16"}},
		{"two families", servicesAt("fd00::1", "10.43.0.1", "10.43.200.7"), []string{"fd00::/116", "10.43.0.0/16"}},
		{"addresses too far apart", servicesAt("10.0.0.1", "192.168.0.1"), []string{"10.0.0.0/12"}},
	}
	for _, test := range tests {
		if got := ServiceRanges(test.objects); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestAGuessedRangeHoldsEveryServiceOfAValidRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var addresses []string
		for range 1 + random.IntN(5) {
			host := random.Uint32N(1 << maxHostBits)
			address := netip.AddrFrom4([4]byte{10, 96 | byte(host>>16), byte(host >> 8), byte(host)})
			addresses = append(addresses, address.String())
		}
		guessed := netip.MustParsePrefix(ServiceRanges(servicesAt(addresses...))[0])
		for _, address := range addresses {
			if !guessed.Contains(netip.MustParseAddr(address)) {
				t.Fatalf("%s, guessed from %v, lacks %s", guessed, addresses, address)
			}
		}
	}
}

func TestWithPlaceholders(t *testing.T) {
	const saved, changed = "s3cr3t-Passw0rd-1", "s3cr3t-Passw0rd-2"
	placeholder := new(credential.Placeholders).For(saved)
	var placeholders credential.Placeholders
	placeholders.Collect([]byte(placeholder))
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	handler := WithPlaceholders(echo, &placeholders, func(r *http.Request) bool { return r.UserAgent() == "kubelet" })

	const pod = "/api/v1/namespaces/shop/pods/web"
	tests := []struct{ name, path, agent, contentType, value, want string }{
		{"the saved password", pod, "kubectl", "application/merge-patch+json", saved, placeholder},
		{"server-side apply", pod, "kubectl", "application/apply-patch+yaml", saved, placeholder},
		{"a new password", pod, "kubectl", "application/merge-patch+json", changed, changed},
		{"a component's write", pod, "kubelet", "application/merge-patch+json", saved, saved},
		{"a Secret", "/api/v1/namespaces/shop/secrets/web", "kubectl", "application/merge-patch+json", saved, saved},
	}
	for _, test := range tests {
		body := `{"spec":{"containers":[{"env":[{"name":"DB_PASSWORD","value":"` + test.value + `"}]}]}}`
		request := httptest.NewRequest(http.MethodPatch, test.path, strings.NewReader(body))
		request.Header.Set("Content-Type", test.contentType)
		request.Header.Set("User-Agent", test.agent)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		if !strings.Contains(response.Body.String(), test.want) {
			t.Errorf("%s: the API server got %s", test.name, response.Body)
		}
	}
}
