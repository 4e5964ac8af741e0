package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file finds the objects that an app refers to: in the revision if it has them, and otherwise in the cluster.

// errAwaited ends an attempt that will be made again.
var errAwaited = errors.New("another app may yet give an object that is needed")

// lookUp returns an object that an app needs, or nil if there is none. What it returns counts as an input of the app.
func (w *walk) lookUp(r *rendering, ref kube.Ref) (*unstructured.Unstructured, error) {
	if w.isAwaited(ref) {
		r.awaits = ref
		return nil, errAwaited
	}
	held := w.objects[ref]
	if held.Unstructured == nil {
		w.usedCluster = true
		if !w.wasRemoved(ref) {
			held.Unstructured = w.Cluster.contents().objects[ref]
		}
	} else {
		r.Related = append(r.Related, held.holder.Files...)
	}
	r.Inputs = digestOf(r.Inputs, held.Unstructured)
	return held.Unstructured, nil
}

// wasRemoved reports whether the base has an object that this revision lacks.
func (w *walk) wasRemoved(ref kube.Ref) bool {
	isIt := func(object *unstructured.Unstructured) bool { return kube.RefOf(object) == ref }
	return slices.ContainsFunc(w.earlier, func(app *gitops.App) bool { return slices.ContainsFunc(app.Objects, isIt) })
}

// lookUpAs is lookUp for an object that must exist, as the type T.
func lookUpAs[T any](w *walk, r *rendering, ref kube.Ref) (*T, error) {
	object, err := w.lookUp(r, ref)
	if err != nil {
		return nil, err
	}
	if object == nil {
		return nil, missing(ref)
	}
	return gitops.Decode[T](object)
}

func missing(ref kube.Ref) error {
	return gitops.Unavailable("it needs %s, which is neither below the paths nor in the source", ref)
}

// noteEncrypted has the encrypted form of one value of a Secret count among the inputs of an app.
func (w *walk) noteEncrypted(r *rendering, secret kube.Ref, key string) {
	if held := w.objects[secret]; held.Unstructured != nil {
		if ciphertext := held.holder.reader.Ciphertext(secret.Name, key); ciphertext != "" {
			r.EncryptedInputs = digestOf(r.EncryptedInputs, ciphertext)
		}
	}
}

// digestOf returns a digest that covers an earlier one, and the JSON of a value.
func digestOf[T any](earlier string, value T) string {
	data, _ := json.Marshal(value) // all inputs have been decoded from JSON
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte(earlier), data...)))
}

// settingsClient gives Flux's libraries the ConfigMaps and Secrets that they ask for. They call nothing but Get.
type settingsClient struct {
	client.Client
	walk *walk
	app  *rendering
	// found has the answers so far, and lacking is the last object that there was none of.
	found   map[kube.Ref]*unstructured.Unstructured
	lacking kube.Ref
}

func (w *walk) settingsClientFor(r *rendering) *settingsClient {
	return &settingsClient{walk: w, app: r, found: map[kube.Ref]*unstructured.Unstructured{}}
}

func (c *settingsClient) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	ref := kube.KindConfigMap.Named(key.Namespace, key.Name)
	secret, isSecret := into.(*corev1.Secret)
	if isSecret {
		ref.Kind = kube.KindSecret.Kind
	}
	object, isKnown := c.found[ref]
	if !isKnown {
		var err error
		if object, err = c.walk.lookUp(c.app, ref); err != nil {
			return err
		}
		c.found[ref] = object
	}
	if object == nil {
		c.lacking = ref
		return apierrors.NewNotFound(schema.GroupResource{Resource: ref.Kind}, ref.Name)
	}
	data, _ := object.MarshalJSON() // it was decoded from JSON
	if json.Unmarshal(data, into) != nil {
		return fmt.Errorf("%s is malformed", ref) // the decoder's message may quote a value
	}
	if isSecret && secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	if isSecret { // as the API server does
		for name, value := range secret.StringData {
			secret.Data[name] = []byte(value)
		}
	}
	return nil
}

// explain returns the error of a library that was given c, as an UnavailableError if an object was missing.
func (c *settingsClient) explain(err error) error {
	if apierrors.IsNotFound(err) && !c.lacking.IsZero() {
		return missing(c.lacking)
	}
	return err
}
