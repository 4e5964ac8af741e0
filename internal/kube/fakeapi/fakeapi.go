// Package fakeapi is an API server in memory, for tests of code that writes to a cluster.
//
// It has what client-go's fake clients lack: discovery, dry runs, preconditions, finalizers and managedFields.
// It is an http.RoundTripper, so typed clients, dynamic clients and kubectl all see the same objects.
// It opens no socket, and works inside testing/synctest.
//
// It validates nothing and runs no controller. A test plays those parts with [Server.Before], [Server.Admit] and
// [Server.After].
package fakeapi

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
)

// Host is the server's address. Nothing is ever sent there.
const Host = "https://fake.invalid"

// Server is the API server. Its methods fail the test instead of returning errors.
type Server struct {
	t testing.TB

	mu      sync.Mutex
	objects map[kube.Ref]*unstructured.Unstructured
	version int
	watches map[*watch]bool
	writes  []string
	before  []func(Request) error
	after   []func(Request)
	admit   func(Request, *unstructured.Unstructured) error
	denied  func(authorizationv1.ResourceAttributes) bool
	allowed func(authorizationv1.SubjectAccessReviewSpec) bool
	warning string
}

// Request is a request to the server, as a test sees it.
type Request struct {
	// Verb is as in RBAC. An eviction has the verb "evict".
	Verb string
	// Object has no name in a list or a watch, and is zero in a request for no resource.
	Object    kube.Ref
	DryRun    bool
	Body      string
	UserAgent string
}

// IsWrite reports whether the request changes an object, and is not a dry run.
func (r Request) IsWrite() bool {
	writes := []string{"create", "update", "patch", "delete", "deletecollection", "evict"}
	return !r.DryRun && slices.Contains(writes, r.Verb)
}

// String returns the verb and the object, as in "patch ConfigMap shop/settings".
func (r Request) String() string { return r.Verb + " " + r.Object.String() }

// New returns a server that has the namespaces kube-system and shop, and those objects, each given as YAML.
func New(t testing.TB, objects ...string) *Server {
	s := &Server{t: t, objects: map[kube.Ref]*unstructured.Unstructured{}, version: 100, watches: map[*watch]bool{}}
	s.Set("kubectl-create", "{kind: Namespace, metadata: {name: kube-system}}")
	s.Set("kubectl-create", "{kind: Namespace, metadata: {name: shop}}")
	s.Set("kubectl-create", objects...)
	return s
}

// Config returns the configuration for a client of the server.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: Host, Transport: s, QPS: -1} }

// Before has hook called before each request is served. An API error from it is the server's answer.
// Any other error fails the connection.
func (s *Server) Before(hook func(Request) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = append(s.before, hook)
}

// Admit has hook see each object that a client is about to write or delete, also in a dry run. The hook may change
// what is written, or refuse the request as the hooks of Before do. It must not call the server.
// It replaces the hook of an earlier call, and nil admits everything.
func (s *Server) Admit(hook func(Request, *unstructured.Unstructured) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admit = hook
}

// After has hook called after each write that a client has made, before the client gets its answer.
func (s *Server) After(hook func(Request)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.after = append(s.after, hook)
}

// Allow makes SubjectAccessReviews answer yes where allowed returns true. With nil, as at first, they all answer no.
func (s *Server) Allow(allowed func(authorizationv1.SubjectAccessReviewSpec) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed = allowed
}

// Deny makes SelfSubjectAccessReviews answer no where denied returns true. The requests themselves are still served.
func (s *Server) Deny(denied func(authorizationv1.ResourceAttributes) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = denied
}

// Warn adds a warning to the answer of every request that is not a read.
func (s *Server) Warn(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warning = text
}

// TakeWrites returns the writes that clients have made since the last call, as Request.String has them.
func (s *Server) TakeWrites() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

// Get returns a copy of an object, or nil.
func (s *Server) Get(object kube.Ref) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[object].DeepCopy()
}

// Objects returns a copy of every object, without the metadata that the server sets.
// So an object that was changed or deleted, and then put back, is equal to what it was.
func (s *Server) Objects() map[kube.Ref]*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := map[kube.Ref]*unstructured.Unstructured{}
	for ref, object := range s.objects {
		copies[ref] = object.DeepCopy()
		for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(copies[ref].Object, "metadata", field)
		}
	}
	return copies
}

// Field returns a field of an object as fmt prints it, or "" if there is no such field or object.
func (s *Server) Field(object kube.Ref, field ...string) string {
	found := s.Get(object)
	if found == nil {
		return ""
	}
	value, ok, _ := unstructured.NestedFieldNoCopy(found.Object, field...)
	if !ok {
		return ""
	}
	return fmt.Sprint(value)
}

// Set creates each object, or merges it into the one that exists, as a field manager. It calls no hook.
// The YAML needs no apiVersion, and the namespace is shop unless it names another. A new object keeps its UID.
func (s *Server) Set(manager string, objects ...string) {
	s.t.Helper()
	for _, text := range objects {
		s.mustWrite(text, manager, types.MergePatchType)
	}
}

// Apply is Set for one object, by server-side apply with force.
func (s *Server) Apply(manager, object string) {
	s.t.Helper()
	s.mustWrite(object, manager, types.ApplyPatchType)
}

// Replace stores a new object in place of any with the same name, and keeps nothing of that one. It calls no hook.
func (s *Server) Replace(text string) {
	s.t.Helper()
	object := Parse(s.t, text)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.initialize(object)
	s.store(resourceOfKind(object.GetKind()).kind().Of(object), object)
}

// Remove deletes an object with all that it owns or contains. It calls no hook.
func (s *Server) Remove(object kube.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(object)
}

func (s *Server) mustWrite(text, manager string, patchType types.PatchType) {
	s.t.Helper()
	object := Parse(s.t, text)
	body, err := object.MarshalJSON()
	if err != nil {
		s.t.Fatal(err)
	}
	c := call{resource: resourceOfKind(object.GetKind()), manager: manager, force: true, patchType: patchType}
	c.Request = Request{Verb: "patch", Object: c.resource.kind().Of(object), Body: string(body)}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[c.Object] == nil && patchType != types.ApplyPatchType {
		c.Verb = "create"
	}
	if _, err := s.write(c); err != nil {
		s.t.Fatalf("%s: %v", c.Request, err)
	}
}

// Parse returns the object of a YAML text, with the apiVersion and the namespace that Set would give it.
func Parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	served := resourceOfKind(object.GetKind())
	object.SetAPIVersion(served.GroupVersion().String())
	if served.namespaced && object.GetNamespace() == "" {
		object.SetNamespace("shop")
	}
	return object
}
