package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// readType adds the objects of one type to the snapshot, and a gap if it could not read them all.
func (r *reader) readType(ctx context.Context, t snapshot.Type) error {
	items, err := r.list(ctx, t, "")
	hasList := err == nil
	gap := snapshot.Gap{Type: t}
	switch {
	case err == nil:
	case apierrors.IsForbidden(err):
		gap.Cause = snapshot.Forbidden
		items, gap.ReadIn, err = r.listByNamespace(ctx, t)
		if err != nil {
			return err
		}
		hasList = len(items) > 0 || len(gap.ReadIn) > 0
	case ctx.Err() == nil && r.affectsOnlyType(ctx, err, t):
		gap.Cause = snapshot.Failed
		gap.Message = err.Error()
	default:
		return fmt.Errorf("listing %s: %w", t.GroupResource(), err)
	}
	r.count(func(read *tally) { read.kinds.Done++ })
	r.mu.Lock()
	defer r.mu.Unlock()
	if gap.Cause != "" {
		r.snapshot.Gaps = append(r.snapshot.Gaps, gap)
	}
	if hasList {
		r.snapshot.Lists = append(r.snapshot.Lists, snapshot.List{Type: t, Items: items})
	}
	return nil
}

// affectsOnlyType reports whether the other types are still worth reading after a list of t has failed. They are if
// the server answered or still does, or if t may depend on a webhook or another server. They are not if the
// credentials were refused.
func (r *reader) affectsOnlyType(ctx context.Context, err error, t snapshot.Type) bool {
	if apierrors.IsUnauthorized(err) {
		return false
	}
	var status apierrors.APIStatus
	return errors.As(err, &status) || t.IsCustom() || t.IsMetrics() || r.stillAnswers(ctx)
}

// listByNamespace reads a type that may not be listed across the cluster, and returns the namespaces where it could.
// Pods are tried in every known namespace. The types that are read later are tried only where pods could be listed.
func (r *reader) listByNamespace(ctx context.Context, t snapshot.Type) ([]json.RawMessage, []string, error) {
	if t.GroupResource() == corev1.Resource("namespaces") {
		return r.getEach(ctx, t, r.namespaces), nil, nil
	}
	if !t.Namespaced {
		return nil, nil, nil
	}
	candidates := sets.New(r.namespaces...)
	isPods := t.GroupResource() == corev1.Resource("pods")
	if isPods {
		namespaces, err := r.decoded("namespaces")
		if err != nil {
			return nil, nil, err
		}
		for _, namespace := range namespaces {
			candidates.Insert(namespace.Value.GetName())
		}
	}
	var items []json.RawMessage
	var readIn []string
	for _, namespace := range sets.List(candidates) {
		if more, err := r.list(ctx, t, namespace); err == nil {
			items = append(items, more...)
			readIn = append(readIn, namespace)
		}
	}
	if isPods && len(readIn) > 0 {
		r.namespaces = readIn
	}
	return items, readIn, ctx.Err()
}

// getEach gets cluster-scoped objects by name, and returns those that it could get.
func (r *reader) getEach(ctx context.Context, t snapshot.Type, names []string) []json.RawMessage {
	var items []json.RawMessage
	for _, name := range names {
		item, err := r.RESTClient().Get().AbsPath(t.Path(""), name).Do(ctx).Raw()
		if err == nil {
			items = append(items, item)
		}
	}
	r.countObjects(t, len(items), 0)
	return items
}
