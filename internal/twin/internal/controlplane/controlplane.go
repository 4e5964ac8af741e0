// Package controlplane wires upstream's etcd, API server, controller manager
// and scheduler together in memory, so that they can run on a virtual clock.
//
// The clock moves only while every goroutine waits on a timer or on a channel
// made under that clock. Each departure from upstream's own wiring is there to
// keep that true, and says how. Upstream keeps process-wide state, so a process
// can start one control plane, and stops it by exiting.
package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/value"
	storageaes "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/controller-manager/pkg/informerfactory"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/etcd"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/podpool"
)

// Options describes a control plane.
type Options struct {
	// Dir is an empty private directory for etcd's files and the signing key.
	Dir string
	// Outside answers the calls that the API server makes to others.
	Outside Outside
	// Version is the one to emulate, as package release gives it.
	Version string
	// Copy is what the cluster holds from the start, and Orphans has those of its objects whose owners it lacks.
	Copy    []snapshot.Object
	Orphans sets.Set[types.UID]
	// Placeholders, if set, has those that stand for credentials in the copy.
	Placeholders *credential.Placeholders
	// AdminToken, if set, lets a client from outside be the administrator. AuditLog, if set, is a file.
	AdminToken, AuditLog string
	// Lean is set if nobody will look at the managed fields of what controllers make.
	Lean   bool
	Limits Limits
}

// Outside is everything that an API server may call. None of it may open a socket.
type Outside interface {
	// Dial connects to a Service's cluster IP, a pod or a kubelet.
	Dial() utilnet.DialFunc
	// WebhookService and WebhookURL answer admission and conversion webhooks.
	WebhookService(namespace, name string, port int) http.RoundTripper
	WebhookURL(hostPort string) http.RoundTripper
}

// ControlPlane is a running API server.
type ControlPlane struct {
	handler    http.Handler
	pki        *pki
	dir        string
	version    string
	sealer     value.Transformer
	booted     atomic.Bool
	components components
	heartbeats *heartbeats
	kinds      kindWatch
	limiter    *limiter
	pods       podpool.Pool
	// Restored is the newest resource version in the copy. An object with a later one has been written since.
	Restored int64
	// Informers is the controller manager's, and is set by StartControllers.
	Informers informerfactory.InformerFactory
}

// Start runs etcd and the API server, and returns once the server is ready.
// A component that fails later panics: a twin with a part missing would lie.
func Start(ctx context.Context, o Options) (*ControlPlane, error) {
	adoptGlobals()
	keys, err := newPKI(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("making keys: %w", err)
	}
	c := &ControlPlane{pki: keys, dir: o.Dir, version: o.Version, components: components{changed: make(chan struct{}, 1), running: map[string]members{}}}
	if c.sealer, _, err = storageaes.NewGCMTransformerWithUniqueKeyUnsafe(); err != nil {
		return nil, fmt.Errorf("making keys: %w", err)
	}
	if err := c.restore(ctx, etcd.Start(o.Dir), o); err != nil {
		return nil, fmt.Errorf("loading the copy: %w", err)
	}
	if err := c.startAPIServer(ctx, o); err != nil {
		return nil, fmt.Errorf("starting the API server: %w", err)
	}
	c.booted.Store(true)
	return c, nil
}

// Handler serves the API to clients that must authenticate.
func (c *ControlPlane) Handler() http.Handler { return c.handler }

// mustRun runs a component that should outlive ctx.
func mustRun(ctx context.Context, name string, run func() error) {
	go func() {
		if err := run(); ctx.Err() == nil {
			panic(fmt.Sprintf("%s stopped: %v", name, err))
		}
	}()
}
