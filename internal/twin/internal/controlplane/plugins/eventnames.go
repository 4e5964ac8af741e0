package controlplane

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/utils/lru"
)

// recorderName matches the name that a recorder gives an event: its object's, and the time in nanoseconds.
var recorderName = regexp.MustCompile(`^(.*\.)([0-9a-f]{16})$`)

// eventNamer is an admission step that keeps events apart. Work takes no time
// here, so two events about one object often get one name, and recorders drop
// an event whose name is taken. The later one is moved on by a nanosecond.
type eventNamer struct {
	*admission.Handler
	mu     sync.Mutex
	recent *lru.Cache
}

func newEventNamer() *eventNamer {
	return &eventNamer{Handler: admission.NewHandler(admission.Create), recent: lru.New(8192)}
}

func (n *eventNamer) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	event, ok := a.GetObject().(*core.Event)
	if !ok {
		return nil
	}
	parts := recorderName.FindStringSubmatch(event.Name)
	if parts == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for at, _ := strconv.ParseUint(parts[2], 16, 64); ; at++ {
		event.Name = fmt.Sprintf("%s%016x", parts[1], at)
		key := event.Namespace + "/" + event.Name
		if _, taken := n.recent.Get(key); !taken {
			n.recent.Add(key, nil)
			return nil
		}
	}
}
