package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// replicas returns a snapshot file of pods that differ only in their names and UIDs.
// It packs better than any real cluster's.
func replicas(tb testing.TB, count int) (packed []byte, unpackedSize int) {
	old, err := os.ReadFile("testdata/format-1.snapshot")
	if err != nil {
		tb.Fatal(err)
	}
	s, err := Parse(old)
	if err != nil {
		tb.Fatal(err)
	}
	pods := s.Lists[slices.IndexFunc(s.Lists, func(l List) bool { return l.Kind == "Pod" })]
	largest := slices.MaxFunc(pods.Items, func(a, b json.RawMessage) int { return len(a) - len(b) })
	var model metav1.PartialObjectMetadata
	if err := json.Unmarshal(largest, &model); err != nil {
		tb.Fatal(err)
	}
	pods.Items = nil
	for i := range count {
		pod := bytes.ReplaceAll(largest, []byte(model.UID), []byte(uuid.NewUUID()))
		name := fmt.Appendf(nil, "%s-%d", model.Name, i)
		pods.Items = append(pods.Items, bytes.ReplaceAll(pod, []byte(model.Name), name))
	}
	s.Lists = []List{pods}
	return saved(tb, s, tb.TempDir()), count * len(largest)
}

func TestReplicasAreWellWithinTheLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it saves a thousand pods")
	}
	const count = 1000
	packed, unpackedSize := replicas(t, count)
	if ratio := unpackedSize / len(packed); ratio > maxRatio/2 || len(packed)/count < 2*bytesPerObject {
		t.Errorf("%d pods of %d bytes in all pack to %d", count, unpackedSize, len(packed))
	}
}

// BenchmarkParse opens a snapshot of as many pods as Kubernetes supports.
func BenchmarkParse(b *testing.B) {
	const count = 150_000
	packed, unpackedSize := replicas(b, count)
	for b.Loop() {
		if s, err := Parse(packed); err != nil || len(s.Lists[0].Items) != count {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(len(packed)>>20), "MiB-packed")
	b.ReportMetric(float64(unpackedSize>>20), "MiB-unpacked")
}
