package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

const (
	pageSize = 500
	// maxListRestarts is how often a list starts over after its continue token has expired.
	maxListRestarts = 3
)

// pageRequest says which page of a list to get.
type pageRequest struct {
	kind      snapshot.Type
	namespace string
	// token is empty for the first page, and size is 0 for a list that is not paged.
	token string
	size  int
}

// page is a part of a list.
type page struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

// list returns every item as the server sent it.
//
// A token expires when etcd is compacted, by default after five to ten minutes, and a list that took so long would do
// so again. So it goes on with the token that the server then offers. With no offer it starts over, and the last
// attempt is not paged.
func (r *reader) list(ctx context.Context, t snapshot.Type, namespace string) ([]json.RawMessage, error) {
	items := []json.RawMessage{}
	next := pageRequest{kind: t, namespace: namespace, size: pageSize}
	restarts := 0
	isOfferedToken := false
	for {
		got, err := r.getPageWithRetries(ctx, &next)
		hasExpired := next.token != "" && next.size > 0 && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err))
		switch {
		case err == nil:
			items = append(items, got.Items...)
			r.countObjects(t, len(got.Items), int(ptr.Deref(got.Metadata.RemainingItemCount, 0)))
			next.token, isOfferedToken = got.Metadata.Continue, false
			if next.token == "" {
				return items, nil
			}
		case hasExpired && offeredToken(err) != "" && !isOfferedToken:
			next.token, isOfferedToken = offeredToken(err), true
		case hasExpired:
			r.countObjects(t, -len(items), 0)
			items, next.token = items[:0], ""
			restarts++
			if restarts == maxListRestarts {
				next.size = 0
			}
		default:
			r.countObjects(t, -len(items), 0)
			return nil, err
		}
	}
}

// offeredToken returns the token, if any, with which an expired list goes on from its last key, as the rest is now.
// See handleCompactedErrorForPaging in k8s.io/apiserver/pkg/storage/etcd3/errors.go.
func offeredToken(err error) string {
	if expired, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return expired.Status().Continue
	}
	return ""
}

// getPage splits a page into items as it arrives, so that its text is not in memory twice.
func (r *reader) getPage(ctx context.Context, wanted pageRequest) (page, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	request := r.RESTClient().Get().AbsPath(wanted.kind.Path(wanted.namespace))
	if wanted.size > 0 {
		request.Param("limit", strconv.Itoa(wanted.size))
	}
	if wanted.token != "" {
		request.Param("continue", wanted.token)
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return page{}, err
	}
	defer body.Close() //nolint:errcheck // read only
	var got page
	err = jsonv2.UnmarshalRead(body, &got, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return page{}, fmt.Errorf("the answer is not a whole list: %w", err)
	}
	return got, nil
}
