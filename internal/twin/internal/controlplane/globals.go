package controlplane

import (
	"net"
	"net/http"
	"time"
	_ "unsafe" // for go:linkname

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/volume/attachdetach"
	controlplaneapiserver "k8s.io/kubernetes/pkg/controlplane/apiserver"

	_ "github.com/kubedry/kubedry/internal/twin/internal/controlplane/unmetered" // for its init
	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

//go:linkname etcdWatchNeverDone go.etcd.io/etcd/client/v3.valCtxCh
var etcdWatchNeverDone chan struct{}

// adoptGlobals replaces what upstream made at init, before the clock existed.
func adoptGlobals() {
	// A wait on a channel from outside the clock never counts as idle.
	wait.NeverStop = make(chan struct{})
	etcdWatchNeverDone = nil

	// The API server's proxy looks a node's name up by itself, which would ask the real network.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: memnet.Refuse}
	// Any client that is given no dialer, such as kubectl's for a URL, uses this one or a copy of it.
	http.DefaultTransport.(*http.Transport).DialContext = memnet.Refuse

	// The second handler paces error logs against a wall-clock time taken at
	// init. With the clock in the past it would sleep away the difference.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]

	// The node controller retries a conflicting taint under the lock of its
	// eviction queue, where a sleep would stop the clock.
	controller.UpdateTaintBackoff = wait.Backoff{Steps: 20}
	// The server's own lease lasts an hour, and nothing but a second server would read it.
	controlplaneapiserver.IdentityLeaseRenewIntervalPeriod = 20 * time.Minute
	// Ten idle passes a second cost more than the rest of an idle cluster's
	// storage, and buy a precision far below the time that an attach takes.
	attachdetach.DefaultTimerConfig.ReconcilerLoopPeriod = time.Second
}
