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

// calmCaches gives each watch cache a calmClock.
type calmCaches struct {
	genericregistry.RESTOptionsGetter
}

func (c calmCaches) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (genericregistry.RESTOptions, error) {
	options, err := c.RESTOptionsGetter.GetRESTOptions(resource, example)
	if resource.Resource != "events" { // which upstream does not cache
		options.Decorator = newCalmCache
	}
	return options, err
}

func newCalmCache(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error), newObject, newList func() runtime.Object,
	attributes apistorage.AttrFunc, triggers apistorage.IndexerFuncs, indexers *cache.Indexers,
) (apistorage.Interface, factory.DestroyFunc, error) {
	raw, closeRaw, err := genericregistry.NewRawStorage(config, newObject, newList, prefix)
	if err != nil {
		return nil, nil, err
	}
	cached, err := cacher.NewCacherFromConfig(cacher.Config{
		Clock: calmClock{}, Storage: raw, Versioner: apistorage.APIObjectVersioner{}, Codec: config.Codec,
		GroupResource: config.GroupResource, ResourcePrefix: prefix, EventsHistoryWindow: config.EventsHistoryWindow,
		KeyFunc: key, NewFunc: newObject, NewListFunc: newList, GetAttrsFunc: attributes, IndexerFuncs: triggers, Indexers: indexers,
	})
	if err != nil {
		closeRaw()
		return nil, nil, err
	}
	front := cacher.NewCacheDelegator(cached, raw)
	return front, sync.OnceFunc(func() {
		front.Stop()
		cached.Stop()
		closeRaw()
	}), nil
}

// calmClock stretches a cache's housekeeping. Each kind's would look every second for watchers
// that are due a bookmark, which they are once a minute. Shorter timers hold up requests, and are left alone.
type calmClock struct{ clock.RealClock }

type calmTimer struct{ clock.Timer }

func calmed(d time.Duration) time.Duration {
	if d >= time.Second {
		return d + 30*time.Second
	}
	return d
}

func (c calmClock) NewTimer(d time.Duration) clock.Timer {
	return calmTimer{c.RealClock.NewTimer(calmed(d))}
}

func (t calmTimer) Reset(d time.Duration) bool { return t.Timer.Reset(calmed(d)) }
