package syncer

import (
	"context"
	"encoding/base64"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file keeps a sync from changing what it only seems to change, because kubedry does not know a value.

// These are the labels and annotations by which Argo CD and Flux mark their objects.
const (
	fluxNameLabel      = "kustomize.toolkit.fluxcd.io/name"
	fluxNamespaceLabel = "kustomize.toolkit.fluxcd.io/namespace"
	argoTrackingID     = "argocd.argoproj.io/tracking-id"
)

var ownerMarks = []string{
	fluxNameLabel, fluxNamespaceLabel,
	argoTrackingID, "argocd.argoproj.io/installation-id", "argocd.argoproj.io/instance",
}

// desired returns copies of the objects that an app is to write to the twin. old is nil for a new app.
func (r *run) desired(ctx context.Context, app, old *gitops.App) []*unstructured.Unstructured {
	if !r.isPlayed(app) {
		return nil
	}
	keep := r.keeperOfLiveValues(ctx, old)
	objects := make([]*unstructured.Unstructured, len(app.Objects))
	for i, object := range app.Objects {
		objects[i] = object.DeepCopy()
		keep(objects[i])
	}
	return objects
}

// keeperOfLiveValues returns a function that gives an object of the new revision what a copied cluster has, wherever
// one of the two has only a placeholder and the merge leaves the field alone. It also keeps the marks of the owner.
func (c *merge) keeperOfLiveValues(ctx context.Context, old *gitops.App) func(*unstructured.Unstructured) {
	if old == nil || c.isBuiltIn() {
		return func(*unstructured.Unstructured) {}
	}
	earlier := c.api.index(old.Objects)
	return func(object *unstructured.Unstructured) {
		base, live := earlier[c.api.refOf(object)], c.api.live(ctx, object)
		if base != nil && live != nil {
			keepLiveValues(object, base, live)
		}
	}
}

func keepLiveValues(object, base, live *unstructured.Unstructured) {
	const instanceLabel = "app.kubernetes.io/instance" // Argo CD's mark before its version 3, unless Git sets it
	if base.GetLabels()[instanceLabel] == "" && object.GetLabels()[instanceLabel] == "" {
		copyMetadata(live, object, instanceLabel)
	}
	copyMetadata(live, object, ownerMarks...)
	if !kube.RefOf(object).Is(kube.KindSecret) {
		keepPlaceholderFields(object.Object, base.Object, live.Object)
		return
	}
	values, earlier, held := valuesOfSecret(object), valuesOfSecret(base), valuesOfSecret(live)
	for key, value := range values {
		if held[key] != nil && value == earlier[key] {
			values[key] = held[key]
		}
	}
	if len(values) > 0 {
		object.Object["data"] = values
		delete(object.Object, "stringData")
	}
}

// valuesOfSecret returns the data of a Secret as the API server will store it.
func valuesOfSecret(secret *unstructured.Unstructured) map[string]any {
	values := map[string]any{}
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	for key, value := range data {
		values[key] = value
	}
	texts, _, _ := unstructured.NestedStringMap(secret.Object, "stringData")
	for key, text := range texts {
		values[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return values
}

// keepPlaceholderFields returns a decoded JSON value with the live value in place of each text that has a placeholder
// in it, and that the base has too. It edits maps and lists in place.
func keepPlaceholderFields(value, base, live any) any {
	switch v := value.(type) {
	case string:
		if live != nil && value == base && strings.Contains(v, string(snapshot.Placeholder(""))) {
			return live
		}
	case map[string]any:
		baseMap, _ := base.(map[string]any)
		liveMap, _ := live.(map[string]any)
		for key := range v {
			v[key] = keepPlaceholderFields(v[key], baseMap[key], liveMap[key])
		}
	case []any:
		baseList, _ := base.([]any)
		liveList, _ := live.([]any)
		for i := range min(len(v), len(baseList), len(liveList)) {
			v[i] = keepPlaceholderFields(v[i], baseList[i], liveList[i])
		}
	}
	return value
}

// copyMetadata gives one object those labels and annotations of another that have certain keys.
func copyMetadata(from, to *unstructured.Unstructured, keys ...string) {
	for _, field := range []string{"labels", "annotations"} {
		for _, key := range keys {
			if value, found, _ := unstructured.NestedString(from.Object, "metadata", field, key); found {
				// This fails if the manifest has null there, which leaves the object as Git has it.
				_ = unstructured.SetNestedField(to.Object, value, "metadata", field, key)
			}
		}
	}
}

func areEqual(a, b *unstructured.Unstructured) bool { return reflect.DeepEqual(a.Object, b.Object) }
