package controlplane

import (
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/informers"
	networkinginformers "k8s.io/client-go/informers/networking/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// addressGrace is how long the API server lets an IPAddress be without its Service. It removes one that is older, and
// otherwise looks again when that much is up. At exactly this age it would look again and again, and the clock would never move on.
const addressGrace = time.Minute

// paceAddresses has a look at an IPAddress of that age take a moment. It must come before anything asks the factory for them.
func paceAddresses(factory informers.SharedInformerFactory) {
	factory.InformerFor(&networkingv1.IPAddress{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return pacedInformer{networkinginformers.NewIPAddressInformer(client, resync, cache.Indexers{})}
	})
}

type (
	pacedInformer struct{ cache.SharedIndexInformer }
	pacedIndexer  struct{ cache.Indexer }
)

func (i pacedInformer) GetIndexer() cache.Indexer {
	return pacedIndexer{i.SharedIndexInformer.GetIndexer()}
}

func (i pacedIndexer) GetByKey(key string) (any, bool, error) {
	item, exists, err := i.Indexer.GetByKey(key)
	if address, ok := item.(*networkingv1.IPAddress); ok && time.Since(address.CreationTimestamp.Time) == addressGrace {
		time.Sleep(time.Nanosecond)
	}
	return item, exists, err
}
