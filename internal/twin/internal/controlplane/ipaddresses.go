package controlplane

import (
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/informers"
	networkinginformers "k8s.io/client-go/informers/networking/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// ipAddressGracePeriod is how long an IPAddress may be without its Service, by syncIPAddress in
// k8s.io/kubernetes/pkg/registry/core/service/ipallocator/controller/repairip.go.
// That function removes an older IPAddress, and otherwise looks again when the rest of the period is up.
// At exactly this age it would look again and again at one instant, and the virtual clock would never move on.
const ipAddressGracePeriod = time.Minute

// delayIPAddressRepairs makes it take a nanosecond to get an IPAddress of exactly that age from the cache.
// It must be called before anything asks factory for the informer of IPAddresses.
func delayIPAddressRepairs(factory informers.SharedInformerFactory) {
	newInformer := func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return ipAddressInformer{networkinginformers.NewIPAddressInformer(client, resync, cache.Indexers{})}
	}
	factory.InformerFor(&networkingv1.IPAddress{}, newInformer)
}

type ipAddressInformer struct{ cache.SharedIndexInformer }

func (i ipAddressInformer) GetIndexer() cache.Indexer {
	return ipAddressIndexer{i.SharedIndexInformer.GetIndexer()}
}

type ipAddressIndexer struct{ cache.Indexer }

func (i ipAddressIndexer) GetByKey(key string) (any, bool, error) {
	item, exists, err := i.Indexer.GetByKey(key)
	address, ok := item.(*networkingv1.IPAddress)
	if ok && time.Since(address.CreationTimestamp.Time) == ipAddressGracePeriod {
		time.Sleep(time.Nanosecond)
	}
	return item, exists, err
}
