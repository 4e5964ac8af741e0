package twin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
)

// randomRequest returns the same request for the same seed. Some have no copy, and some lists are empty.
func randomRequest(seed uint64) LoadRequest {
	random := rand.New(rand.NewPCG(seed, 0))
	request := LoadRequest{Dir: "/dir", Config: Config{MaxPods: 7, Source: source.Source{Name: "prod"}}}
	if random.IntN(5) == 0 {
		return request
	}
	copied := &snapshot.Snapshot{Context: "prod"}
	for i := range random.IntN(5) {
		list := snapshot.List{Type: snapshot.Type{Kind: fmt.Sprint("Kind", i)}}
		for j := range random.IntN(3) * (batchSize + random.IntN(2)) {
			// JSON would drop the space and escape the bracket.
			list.Items = append(list.Items, json.RawMessage(fmt.Sprintf(`{"name": "<%d-%d"}`, i, j)))
		}
		copied.Lists = append(copied.Lists, list)
	}
	request.Config.Source.Copy = copied
	return request
}

func TestALoadRequestArrivesAsItWasSent(t *testing.T) {
	for seed := range uint64(50) {
		sent := randomRequest(seed)
		var body bytes.Buffer
		if err := sent.WriteBody(&body); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(sent, randomRequest(seed)) {
			t.Fatalf("seed %d: sending has changed the request, which the next twin needs", seed)
		}
		whole := body.Bytes()
		var received LoadRequest
		if err := received.ReadBody(bytes.NewReader(whole)); err != nil || !reflect.DeepEqual(received, sent) {
			t.Fatalf("seed %d: got %+v, %v", seed, received, err)
		}
		if err := new(LoadRequest).ReadBody(bytes.NewReader(whole[:len(whole)-1])); err == nil {
			t.Fatalf("seed %d: a body that was cut short was taken", seed)
		}
	}
}
