// Package unmetered keeps client-go's work queues from measuring themselves, for which each wakes twice a second.
//
// The first provider of metrics to be set counts. Go initialises packages that are ready in the order of
// their paths, so while this one imports nothing else, it comes before upstream's.
package unmetered

import (
	_ "unsafe" // for go:linkname

	"k8s.io/client-go/util/workqueue"
)

// none is still the default, which alone starts no goroutine.
//
//go:linkname none k8s.io/client-go/util/workqueue.globalMetricsProvider
var none workqueue.MetricsProvider

func init() { workqueue.SetProvider(none) }
