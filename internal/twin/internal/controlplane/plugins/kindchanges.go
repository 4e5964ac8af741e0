package plugins

import (
	"context"
	"sync/atomic"

	"k8s.io/apiserver/pkg/admission"

	"github.com/kubedry/kubedry/internal/kube"
)

// KindChangeCounter counts the writes that may change which kinds the API serves. The zero value is ready for use.
type KindChangeCounter struct{ writes atomic.Int64 }

// Writes returns how many writes to CustomResourceDefinitions and APIServices there have been.
func (k *KindChangeCounter) Writes() int64 { return k.writes.Load() }

// Handles implements admission.Interface.
func (*KindChangeCounter) Handles(admission.Operation) bool { return true }

// Admit implements admission.MutationInterface. It changes and refuses nothing.
func (k *KindChangeCounter) Admit(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	switch request.GetResource().Group {
	case kube.KindCustomResourceDefinition.Group, kube.KindAPIService.Group:
		k.writes.Add(1)
	}
	return nil
}
