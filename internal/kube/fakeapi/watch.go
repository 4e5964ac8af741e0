package fakeapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kubedry/kubedry/internal/kube"
)

// maxEvents is how many events a watch holds for a client that does not read them. More would block the server.
const maxEvents = 1000

type watch struct {
	call
	events chan event
}

type event struct {
	Type   apiwatch.EventType         `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// serveWatch sends each object that exists as added, and then every change. It ignores selectors.
func (s *Server) serveWatch(req *http.Request, c call) *http.Response {
	w := &watch{call: c, events: make(chan event, maxEvents)}
	s.addWatch(w)
	reader, writer := io.Pipe()
	context.AfterFunc(req.Context(), func() { _ = writer.Close() })
	go func() {
		defer s.removeWatch(w)
		for {
			select {
			case e := <-w.events:
				if err := json.NewEncoder(writer).Encode(e); err != nil {
					return
				}
			case <-req.Context().Done():
				return
			}
		}
	}()
	header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
	return &http.Response{StatusCode: http.StatusOK, Request: req, Header: header, Body: reader}
}

func (s *Server) addWatch(w *watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[w] = true
	for ref, object := range s.objects {
		if w.covers(ref) {
			w.events <- event{apiwatch.Added, object}
		}
	}
	if w.query.Get("sendInitialEvents") == "true" {
		bookmark := &unstructured.Unstructured{}
		bookmark.SetGroupVersionKind(w.resource.GroupVersionKind)
		bookmark.SetResourceVersion(strconv.Itoa(s.version))
		bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		w.events <- event{apiwatch.Bookmark, bookmark}
	}
}

func (s *Server) removeWatch(w *watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watches, w)
}

// notify tells the watches of a change. The caller holds the lock.
func (s *Server) notify(ref kube.Ref, e event) {
	for w := range s.watches {
		if w.covers(ref) {
			w.events <- e
		}
	}
}
