package plugins

import (
	"context"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/admission"
)

// FlowControlDelay makes it take a millisecond to create a FlowSchema or a PriorityLevelConfiguration.
//
// The API server creates its default ones with EnsureConfiguration in
// k8s.io/kubernetes/pkg/registry/flowcontrol/ensurer/strategy.go. If one exists already but is not in the server's
// informer, that function tries again with no pause. The informer may need cluster time to catch up: a new watch
// cache sends no event until its next poll, in dispatchEvents in k8s.io/apiserver/pkg/storage/cacher/cacher.go.
// If the tries took no time, the virtual clock would never reach that poll.
type FlowControlDelay struct{}

// Handles implements admission.Interface.
func (FlowControlDelay) Handles(operation admission.Operation) bool {
	return operation == admission.Create
}

// Admit implements admission.MutationInterface. It changes and refuses nothing.
func (FlowControlDelay) Admit(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	if request.GetResource().Group == flowcontrolv1.GroupName {
		time.Sleep(time.Millisecond)
	}
	return nil
}
