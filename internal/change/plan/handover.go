package plan

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Handover is a change to an object's managedFields. These can only be written as a whole, and a field whose
// owner has been forgotten may be pruned by the next server-side apply, so a handover is made on the latest ones.
type Handover struct{ From, To []metav1.ManagedFieldsEntry }

// On returns the entries now, in which each manager has what the handover gives it, unless it has written since.
func (h Handover) On(now []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	owners := slices.Clone(now)
	for _, owner := range slices.Concat(h.To, h.From) {
		if !FieldsOf(now, owner).Equals(FieldsOf(h.From, owner)) {
			continue
		}
		isOwner := func(entry metav1.ManagedFieldsEntry) bool { return SameOwner(entry, owner) }
		owners = slices.DeleteFunc(owners, isOwner)
		if i := slices.IndexFunc(h.To, isOwner); i >= 0 {
			owners = append(owners, h.To[i])
		}
	}
	return owners
}

// handOver makes a handover in a request of its own: one that also changed fields would become their owner.
// A refusal is no error. Whoever may create an object may not be allowed to patch it, and it is there all the same.
func (c Client) handOver(ctx context.Context, t Target, h Handover) error {
	for range retries {
		now, err := c.Get(ctx, t)
		if err != nil || now == nil {
			return err
		}
		body, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: now.GetResourceVersion(), ManagedFields: h.On(now.GetManagedFields()),
		}})
		if err != nil {
			return err
		}
		_, _, err = c.send(ctx, Step{Edit: Edit{Target: t}, Method: http.MethodPatch, ContentType: string(types.MergePatchType), Body: body})
		switch {
		case isRace(err):
		case IsRefusal(err):
			return nil
		default:
			return err
		}
	}
	return nil
}
