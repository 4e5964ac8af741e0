package plugins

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

// generatedEventName matches the name that k8s.io/client-go/tools/record/util/util.go gives an event:
// the name of its object, a dot, and the time in nanoseconds.
var generatedEventName = regexp.MustCompile(`^(.*\.)([0-9a-f]{16})$`)

// EventNamer keeps the names of events apart. Work takes no time in a twin, so two events about one object often get
// one name, and recorders drop an event whose name is taken. The later event's name is moved on by a nanosecond.
type EventNamer struct {
	*admission.Handler
	mu          sync.Mutex
	recentNames *lru.Cache
}

// NewEventNamer returns an EventNamer that has seen no event.
func NewEventNamer() *EventNamer {
	return &EventNamer{Handler: admission.NewHandler(admission.Create), recentNames: lru.New(8192)}
}

// Admit implements admission.MutationInterface.
func (n *EventNamer) Admit(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	event, ok := request.GetObject().(*core.Event)
	if !ok {
		return nil
	}
	parts := generatedEventName.FindStringSubmatch(event.Name)
	if parts == nil {
		return nil
	}
	prefix := parts[1]
	nanoseconds, _ := strconv.ParseUint(parts[2], 16, 64) // sixteen hexadecimal digits always fit

	n.mu.Lock()
	defer n.mu.Unlock()
	for ; ; nanoseconds++ {
		event.Name = fmt.Sprintf("%s%016x", prefix, nanoseconds)
		key := event.Namespace + "/" + event.Name
		if _, taken := n.recentNames.Get(key); !taken {
			n.recentNames.Add(key, nil)
			return nil
		}
	}
}
