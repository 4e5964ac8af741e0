package kube

import (
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// EventHandler returns an informer's handler that calls take for each object that is added, updated or deleted.
// An object whose deletion the watch missed comes in its last known state.
func EventHandler[T any](take func(object T, how watch.EventType)) cache.ResourceEventHandler {
	pass := func(obj any, how watch.EventType) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if object, ok := obj.(T); ok {
			take(object, how)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { pass(obj, watch.Added) },
		UpdateFunc: func(_, obj any) { pass(obj, watch.Modified) },
		DeleteFunc: func(obj any) { pass(obj, watch.Deleted) },
	}
}
