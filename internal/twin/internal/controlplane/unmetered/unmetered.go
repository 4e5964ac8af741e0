// Package unmetered keeps client-go's work queues from measuring themselves,
// for which each queue in k8s.io/client-go/util/workqueue/queue.go wakes twice a second.
//
// Only the first provider of metrics that is set takes effect, and upstream sets one in the init function of
// k8s.io/component-base/metrics/prometheus/workqueue/metrics.go. Go initialises the packages that are ready
// in the order of their paths, so this package comes first as long as it imports nothing else.
package unmetered

import (
	_ "unsafe" // for go:linkname

	"k8s.io/client-go/util/workqueue"
)

// provider is client-go's provider of metrics. At init it is still the default,
// which is the only one for which a queue starts no goroutine.
//
//go:linkname provider k8s.io/client-go/util/workqueue.globalMetricsProvider
var provider workqueue.MetricsProvider

func init() { workqueue.SetProvider(provider) }
