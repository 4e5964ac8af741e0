package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

const (
	pageSize = 500
	// maxListRestarts is how often a list begins again when its token has expired.
	maxListRestarts = 3
)

// readType adds one type to the copy, or a gap in its place.
func (r *reader) readType(ctx context.Context, t snapshot.Type) error {
	items, err := r.list(ctx, t, "")
	gap, some := snapshot.Gap{Type: t}, err == nil
	var status apierrors.APIStatus
	switch {
	case err == nil:
	case apierrors.IsForbidden(err):
		gap.Cause = snapshot.Forbidden
		if items, gap.ReadIn, err = r.listByNamespace(ctx, t); err != nil {
			return err
		}
		some = len(items)+len(gap.ReadIn) > 0
	case ctx.Err() == nil && !apierrors.IsUnauthorized(err) && (errors.As(err, &status) || t.IsCustom() || t.IsMetrics()):
		gap.Cause, gap.Message = snapshot.Failed, err.Error()
	default:
		return fmt.Errorf("listing %s: %w", t.GroupResource(), err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if gap.Cause != "" {
		r.snapshot.Gaps = append(r.snapshot.Gaps, gap)
	}
	if some {
		r.snapshot.Lists = append(r.snapshot.Lists, snapshot.List{Type: t, Items: items})
	}
	if r.done++; r.OnProgress != nil {
		r.OnProgress(r.done, r.total)
	}
	return nil
}

// listByNamespace reads a type wherever the user may. Pods are tried in every
// known namespace, and settle where the other types are.
func (r *reader) listByNamespace(ctx context.Context, t snapshot.Type) (items []json.RawMessage, readIn []string, err error) {
	if t.GroupResource() == corev1.Resource("namespaces") {
		for _, name := range r.namespaces {
			if item, err := r.RESTClient().Get().AbsPath(t.Path(""), name).Do(ctx).Raw(); err == nil {
				items = append(items, item)
			}
		}
	}
	if !t.Namespaced {
		return items, nil, nil
	}
	candidates, isPods := r.namespaces, t.GroupResource() == corev1.Resource("pods")
	if isPods {
		namespaces, err := r.decoded("namespaces")
		if err != nil {
			return nil, nil, err
		}
		for _, namespace := range namespaces {
			candidates = append(slices.Clip(candidates), namespace.Value.GetName())
		}
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(candidates))) {
		if more, err := r.list(ctx, t, namespace); err == nil {
			items, readIn = append(items, more...), append(readIn, namespace)
		}
	}
	if isPods && len(readIn) > 0 {
		r.namespaces = readIn
	}
	return items, readIn, ctx.Err()
}

// list returns every item as the server sent it. If tokens keep expiring, the last attempt is not paged.
func (r *reader) list(ctx context.Context, t snapshot.Type, namespace string) ([]json.RawMessage, error) {
	items, token, limit := []json.RawMessage{}, "", pageSize
	for expired := 0; ; {
		request := r.RESTClient().Get().AbsPath(t.Path(namespace))
		if limit > 0 {
			request.Param("limit", strconv.Itoa(limit))
		}
		if token != "" {
			request.Param("continue", token)
		}
		result := request.Do(ctx)
		if err := result.Error(); token != "" && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) && limit > 0 {
			if items, token, expired = items[:0], "", expired+1; expired == maxListRestarts {
				limit = 0
			}
			continue
		} else if err != nil {
			return nil, err
		}
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		body, _ := result.Raw()
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("the answer is not a list: %w", err)
		}
		if items, token = append(items, page.Items...), page.Metadata.Continue; token == "" {
			return items, nil
		}
	}
}
