package fakeapi

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// write serves any call that changes an object. The caller holds the lock. Stored objects are never changed in place.
func (s *Server) write(c call) (*unstructured.Unstructured, error) {
	old := s.objects[c.Object]
	creates := c.Verb == "create" || old == nil && c.patchType == types.ApplyPatchType
	namespace := kube.KindNamespace.Named("", c.Object.Namespace)
	switch {
	case creates && old != nil:
		return nil, apierrors.NewAlreadyExists(c.resource.groupResource(), c.Object.Name)
	case creates && c.resource.namespaced && s.objects[namespace] == nil:
		return nil, apierrors.NewNotFound(corev1.Resource("namespaces"), namespace.Name)
	case !creates && old == nil:
		return nil, c.notFound()
	case c.Verb == "delete" || c.Verb == "evict":
		return old, s.delete(c, old)
	}

	object, err := c.result(old)
	if err != nil {
		return nil, err
	}
	if creates {
		s.initialize(object)
	} else {
		if err := c.checkSame(old, object.GetUID(), object.GetResourceVersion()); err != nil {
			return nil, err
		}
		object.SetUID(old.GetUID())
		object.SetCreationTimestamp(old.GetCreationTimestamp())
		object.SetResourceVersion(old.GetResourceVersion())
	}
	if err := c.checkAdmitted(object); err != nil {
		return nil, err
	}
	if c.DryRun || reflect.DeepEqual(old, object) {
		return object, nil
	}
	if losesLastFinalizer(old, object) {
		s.remove(c.Object)
	} else {
		s.store(c.resource.kind().Of(object), object)
	}
	return object, nil
}

func (c call) checkAdmitted(object *unstructured.Unstructured) error {
	if c.admit == nil {
		return nil
	}
	return c.admit(c.Request, object)
}

// losesLastFinalizer reports whether a write lets a deletion finish. old is nil in a creation.
func losesLastFinalizer(old, object *unstructured.Unstructured) bool {
	isWaiting := old != nil && old.GetDeletionTimestamp() != nil && len(old.GetFinalizers()) > 0
	return isWaiting && len(object.GetFinalizers()) == 0
}

func (s *Server) initialize(object *unstructured.Unstructured) {
	s.version++
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	}
	if object.GetName() == "" {
		object.SetName(fmt.Sprint(object.GetGenerateName(), s.version))
	}
	object.SetCreationTimestamp(metav1.Now())
}

func (s *Server) store(ref kube.Ref, object *unstructured.Unstructured) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	e := event{apiwatch.Modified, object}
	if s.objects[ref] == nil {
		e.Type = apiwatch.Added
	}
	s.objects[ref] = object
	s.notify(ref, e)
}

// checkSame returns a Conflict unless the stored object has that UID and version. An empty one matches any.
func (c call) checkSame(stored *unstructured.Unstructured, uid types.UID, version string) error {
	if uid != "" && uid != stored.GetUID() || version != "" && version != stored.GetResourceVersion() {
		modified := errors.New("the object has been modified")
		return apierrors.NewConflict(c.resource.groupResource(), c.Object.Name, modified)
	}
	return nil
}

// result returns the object that a call makes of old, which is nil in a creation.
// The real server's field manager keeps managedFields, but without a schema, so that every list is one field.
func (c call) result(old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	current := old.DeepCopy()
	if current == nil {
		current = &unstructured.Unstructured{}
		current.SetGroupVersionKind(c.resource.GroupVersionKind)
	}
	data, err := c.patched(current)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	sent := &unstructured.Unstructured{}
	if err := sent.UnmarshalJSON(data); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	sent.SetNamespace(c.Object.Namespace)
	schemaless := managedfields.NewDeducedTypeConverter()
	fieldManager := managedfieldstest.NewFakeFieldManager(schemaless, c.resource.GroupVersionKind)
	var result runtime.Object
	if c.patchType == types.ApplyPatchType {
		result, err = fieldManager.Apply(current, sent, c.manager, c.force)
	} else {
		result, err = fieldManager.Update(current, sent, c.manager)
	}
	if err != nil {
		return nil, err
	}
	return result.(*unstructured.Unstructured), nil
}

// patched returns the JSON of current with the call's patch applied, or the call's body if that is a whole object.
func (c call) patched(current *unstructured.Unstructured) ([]byte, error) {
	body := []byte(c.Body)
	if c.Verb != "patch" || c.patchType == types.ApplyPatchType {
		return body, nil
	}
	original, err := current.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch c.patchType {
	case types.JSONPatchType:
		patch, err := jsonpatch.DecodePatch(body)
		if err != nil {
			return nil, err
		}
		return patch.Apply(original)
	case types.StrategicMergePatchType:
		typed, err := scheme.Scheme.New(c.resource.GroupVersionKind)
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatch(original, body, typed)
	}
	return jsonpatch.MergePatch(original, body)
}

func (s *Server) delete(c call, old *unstructured.Unstructured) error {
	err := c.checkSame(old, ptr.Deref(c.preconditions.UID, ""), ptr.Deref(c.preconditions.ResourceVersion, ""))
	if err != nil {
		return err
	}
	deleted := old.DeepCopy()
	if err := c.checkAdmitted(deleted); err != nil || c.DryRun {
		return err
	}
	if len(deleted.GetFinalizers()) == 0 {
		s.remove(c.Object)
		return nil
	}
	deleted.SetDeletionTimestamp(new(metav1.Now()))
	s.store(c.Object, deleted)
	return nil
}

// deleteCollection deletes the objects that a list with the same selectors has, and returns that list.
func (s *Server) deleteCollection(c call) (*unstructured.UnstructuredList, error) {
	list, err := s.list(c)
	if err != nil {
		return nil, err
	}
	for _, object := range list.Items {
		c.Object = c.resource.kind().Of(&object)
		if err := s.delete(c, &object); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// remove deletes an object at once, with all that it owns or contains. The caller holds the lock.
func (s *Server) remove(ref kube.Ref) {
	removed := s.objects[ref]
	if removed == nil {
		return
	}
	if ref.Is(kube.KindPod) { // its kubelet stops it first, or it would count as deleted by force
		removed = removed.DeepCopy()
		removed.SetDeletionTimestamp(new(metav1.Now()))
		removed.Object["status"] = map[string]any{"phase": string(corev1.PodSucceeded)}
	}
	delete(s.objects, ref)
	s.notify(ref, event{apiwatch.Deleted, removed})
	isRemoved := func(owner metav1.OwnerReference) bool { return owner.UID == removed.GetUID() }
	for other, object := range s.objects {
		isContent := ref.Is(kube.KindNamespace) && other.Namespace == ref.Name
		if isContent || slices.ContainsFunc(object.GetOwnerReferences(), isRemoved) {
			s.remove(other)
		}
	}
}
