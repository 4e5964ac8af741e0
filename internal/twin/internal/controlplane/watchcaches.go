package controlplane

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	genericregistry "k8s.io/apiserver/pkg/registry/generic"
	apistorage "k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

// slowBookmarkCaches gives each watch cache a slowBookmarkClock.
type slowBookmarkCaches struct {
	genericregistry.RESTOptionsGetter
}

func (c slowBookmarkCaches) GetRESTOptions(
	resource schema.GroupResource, example runtime.Object,
) (genericregistry.RESTOptions, error) {
	options, err := c.RESTOptionsGetter.GetRESTOptions(resource, example)
	// k8s.io/kubernetes/pkg/kubeapiserver/default_storage_factory_builder.go gives events no watch cache.
	if resource.Resource != "events" {
		options.Decorator = newWatchCache
	}
	return options, err
}

// newWatchCache builds a cache as StorageWithCacher in
// k8s.io/apiserver/pkg/registry/generic/registry/storage_factory.go does, which takes no clock.
func newWatchCache(
	config *storagebackend.ConfigForResource,
	prefix string,
	key func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object,
	attributes apistorage.AttrFunc,
	triggers apistorage.IndexerFuncs,
	indexers *cache.Indexers,
) (apistorage.Interface, factory.DestroyFunc, error) {
	raw, closeRaw, err := genericregistry.NewRawStorage(config, newObject, newList, prefix)
	if err != nil {
		return nil, nil, err
	}
	cached, err := cacher.NewCacherFromConfig(cacher.Config{
		Clock:               slowBookmarkClock{},
		Storage:             raw,
		Versioner:           apistorage.APIObjectVersioner{},
		Codec:               config.Codec,
		GroupResource:       config.GroupResource,
		ResourcePrefix:      prefix,
		EventsHistoryWindow: config.EventsHistoryWindow,
		KeyFunc:             key,
		NewFunc:             newObject,
		NewListFunc:         newList,
		GetAttrsFunc:        attributes,
		IndexerFuncs:        triggers,
		Indexers:            indexers,
	})
	if err != nil {
		closeRaw()
		return nil, nil, err
	}
	delegator := cacher.NewCacheDelegator(cached, raw)
	destroy := sync.OnceFunc(func() {
		delegator.Stop()
		cached.Stop()
		closeRaw()
	})
	return delegator, destroy, nil
}

// slowBookmarkClock stretches the timers of a watch cache that run for a second or more.
// With them, dispatchEvents in k8s.io/apiserver/pkg/storage/cacher/cacher.go looks every second for watchers that
// are due a bookmark, which they are once a minute. Shorter timers hold up requests, and are left alone.
type slowBookmarkClock struct{ clock.RealClock }

func (c slowBookmarkClock) NewTimer(d time.Duration) clock.Timer {
	return slowBookmarkTimer{c.RealClock.NewTimer(stretch(d))}
}

type slowBookmarkTimer struct{ clock.Timer }

func (t slowBookmarkTimer) Reset(d time.Duration) bool { return t.Timer.Reset(stretch(d)) }

func stretch(d time.Duration) time.Duration {
	if d >= time.Second {
		return d + 30*time.Second
	}
	return d
}
