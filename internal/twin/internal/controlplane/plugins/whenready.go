// Package plugins has the admission plugins that a twin's API server runs besides upstream's own.
package plugins

import (
	"context"
	"sync/atomic"

	"k8s.io/apiserver/pkg/admission"
)

// WhenReady skips the plugin Next until the API server is ready. The start-up hook in
// k8s.io/kubernetes/pkg/registry/core/rest/storage_core.go repairs what a copy lacks, such as IPAddresses,
// and ends the process if a copied webhook or policy refuses that.
type WhenReady struct {
	Next  admission.Interface
	Ready *atomic.Bool
}

// Handles implements admission.Interface.
func (w WhenReady) Handles(operation admission.Operation) bool {
	return w.Ready.Load() && w.Next.Handles(operation)
}

// Admit implements admission.MutationInterface.
func (w WhenReady) Admit(ctx context.Context, request admission.Attributes, o admission.ObjectInterfaces) error {
	if next, ok := w.Next.(admission.MutationInterface); ok && w.Ready.Load() {
		return next.Admit(ctx, request, o)
	}
	return nil
}

// Validate implements admission.ValidationInterface.
func (w WhenReady) Validate(ctx context.Context, request admission.Attributes, o admission.ObjectInterfaces) error {
	if next, ok := w.Next.(admission.ValidationInterface); ok && w.Ready.Load() {
		return next.Validate(ctx, request, o)
	}
	return nil
}
