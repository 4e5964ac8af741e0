package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// copiesOf returns a function that makes copies of a fixture's largest object of a kind, with new names and UIDs.
func copiesOf(b *testing.B, fixture *snapshot.Snapshot, kind string) func(i int) []byte {
	list := fixture.Lists[slices.IndexFunc(fixture.Lists, func(list snapshot.List) bool { return list.Kind == kind })]
	largest := slices.MaxFunc(list.Items, func(a, b json.RawMessage) int { return cmp.Compare(len(a), len(b)) })
	model, err := list.Decode(largest)
	if err != nil {
		b.Fatal(err)
	}
	return func(i int) []byte {
		name := []byte(model.GetName())
		item := bytes.Replace(largest, name, fmt.Appendf(nil, "%s-%d", name, i), 1)
		return bytes.Replace(item, []byte(model.GetUID()), []byte(uuid.NewUUID()), 1)
	}
}

// generatedCluster serves nodes with 30 pods each, and their kubelets.
func generatedCluster(b *testing.B, nodes int) http.Handler {
	packed, err := os.ReadFile("../snapshot/testdata/format-2.snapshot")
	if err != nil {
		b.Fatal(err)
	}
	fixture, err := snapshot.Parse(packed)
	if err != nil {
		b.Fatal(err)
	}
	mux := http.NewServeMux()
	reply := func(path string, value any) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(value) })
	}
	reply("/version", json.RawMessage(`{"gitVersion":"v1.37.2"}`))
	reply("/api", metav1.APIVersions{Versions: []string{"v1"}})
	reply("/apis", metav1.APIGroupList{})
	reply("/api/v1", resources("v1", "Pod", "Node"))
	reply("/api/v1/nodes/{name}/proxy/configz", json.RawMessage(`{"kubeletconfig":{}}`))
	pod, node := copiesOf(b, fixture, "Pod"), copiesOf(b, fixture, "Node")
	mux.HandleFunc("/api/v1/pods", func(w http.ResponseWriter, r *http.Request) { replyWithPage(w, r, 30*nodes, pod) })
	mux.HandleFunc("/api/v1/nodes", func(w http.ResponseWriter, r *http.Request) { replyWithPage(w, r, nodes, node) })
	return mux
}

// BenchmarkRead reads a cluster of Kubernetes' largest size from a server on loopback, and saves it.
// The server runs in the same process.
func BenchmarkRead(b *testing.B) {
	const nodes = 5000
	cluster := generatedCluster(b, nodes)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		cluster.ServeHTTP(w, r)
	}))
	defer server.Close()
	for b.Loop() {
		requests.Store(0)
		began := time.Now()
		var listed time.Time
		options := Options{Kubelets: true, OnProgress: func(p Progress) {
			if p.Kubelets.Total == 0 {
				listed = time.Now()
			}
		}}
		copied, err := Read(b.Context(), &rest.Config{Host: server.URL}, options)
		if err != nil || len(copied.Gaps) > 0 || len(copied.Kubelets) != nodes {
			b.Fatalf("the copy is not whole: %v", err)
		}
		read := time.Now()
		if err := copied.Save(filepath.Join(b.TempDir(), "snapshot")); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(listed.Sub(began).Seconds(), "s-lists")
		b.ReportMetric(read.Sub(listed).Seconds(), "s-kubelets")
		b.ReportMetric(time.Since(read).Seconds(), "s-save")
		b.ReportMetric(float64(requests.Load()), "requests")
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys>>20), "MiB")
}
