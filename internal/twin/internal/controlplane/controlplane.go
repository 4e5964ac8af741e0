package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/value"
	storageaes "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/client-go/rest"
	"k8s.io/controller-manager/pkg/informerfactory"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/etcd"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/plugins"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/podpool"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/restore"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/rights"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/routineevents"
)

// Options describes a control plane.
type Options struct {
	// Dir is an empty private directory for etcd's files and the signing key.
	Dir string
	// Egress answers the calls that the API server makes to others.
	Egress Egress
	// Version is the Kubernetes version to emulate, as package release gives it.
	Version string
	// AdmissionPlugins has the plugins to enable besides upstream's defaults.
	AdmissionPlugins []string
	// SchedulerProfiles has the names under which the scheduler takes pods, besides its default.
	SchedulerProfiles []string
	// Unseen stands for the admission that no configuration shows.
	Unseen plugins.UnseenAdmitter
	// Copy has the objects that the cluster holds from the start.
	Copy []snapshot.Object
	// Orphans has the UIDs of the copied objects whose owners were not copied.
	Orphans sets.Set[types.UID]
	// LeftOut is set if the copy is a slice of a cluster. Needs then collects what the scheduler needs of the rest.
	LeftOut *leftout.Expanded
	Needs   *leftout.NeedsLog
	// Placeholders, if set, has the placeholders that stand for credentials in the copy.
	Placeholders *credential.Placeholders
	// AdminToken, if set, is the bearer token with which a client outside the process is the administrator.
	AdminToken string
	// DrillToken, if set, is the bearer token of kube.DrillUser.
	DrillToken string
	// Lab has CertificateSigningRequests signed, and the flags of the controller manager's static pod take effect.
	Lab bool
	// AuditLog, if set, is the file for the audit log.
	AuditLog string
	// TrimManagedFields may be set if nobody will look at the managed fields of what controllers create.
	TrimManagedFields bool
	// SkipRoutineEvents may be set if nobody will list events: see package routineevents.
	SkipRoutineEvents bool
	Limits            plugins.Limits
	// Assumed collects what the control plane assumes.
	Assumed *assumed.Log
}

// Egress is everything that an API server may call. None of it may open a socket.
type Egress interface {
	// Dial connects to a Service's cluster IP, a pod or a kubelet.
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	// WebhookService answers the admission or conversion webhook behind a Service.
	WebhookService(namespace, name string, port int) http.RoundTripper
	// WebhookURL answers the admission or conversion webhook at a URL.
	WebhookURL(hostPort string) http.RoundTripper
}

// ControlPlane is a running API server, and after StartControllers also a controller manager and a scheduler.
type ControlPlane struct {
	// Waiver lets a rehearsal delete a pod past admission.
	Waiver plugins.Waiver

	dir     string
	version string
	pki     *pki
	// These four are as in Options.
	lab               bool
	schedulerProfiles []string
	leftOut           *leftout.Expanded
	needs             *leftout.NeedsLog
	// secretCipher encrypts Secrets in etcd.
	secretCipher value.Transformer
	copyRevision int64

	handler http.Handler
	// loopback is the configuration with which the API server calls itself.
	loopback *rest.Config
	rights   *rights.Authorizer
	// ready is set once the API server has finished starting.
	ready       atomic.Bool
	limiter     *plugins.Limiter
	kindChanges plugins.KindChangeCounter
	nodeLeases  *nodeLeases
	pods        podpool.Pool
	staticPods  *staticPods

	routineEvents routineevents.Filter

	// allKinds is the informer factory of the first controller manager, which lasts as long as the twin.
	// controllersStarted is closed once it is set.
	allKinds           informerfactory.InformerFactory
	controllersStarted chan struct{}
}

// Start runs etcd and the API server, and returns once the server is ready.
// A component that fails later panics, since a twin with a part missing would give wrong results.
func Start(ctx context.Context, o Options) (*ControlPlane, error) {
	replaceGlobals()
	c := &ControlPlane{
		dir:                o.Dir,
		version:            o.Version,
		lab:                o.Lab,
		schedulerProfiles:  o.SchedulerProfiles,
		leftOut:            o.LeftOut,
		needs:              o.Needs,
		staticPods:         newStaticPods(),
		controllersStarted: make(chan struct{}),
	}
	var err error
	c.pki, err = newPKI(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("making keys: %w", err)
	}
	c.secretCipher, _, err = storageaes.NewGCMTransformerWithUniqueKeyUnsafe()
	if err != nil {
		return nil, fmt.Errorf("making keys: %w", err)
	}

	trimmer := plugins.ManagedFieldsTrimmer{Enabled: o.TrimManagedFields}
	for _, object := range o.Copy {
		trimmer.Trim(object.Type.GroupResource(), object.Value)
	}
	store := etcd.Start(o.Dir)
	c.copyRevision, err = restore.Write(ctx, store, o.Copy, c.secretCipher)
	if err != nil {
		return nil, fmt.Errorf("loading the copy: %w", err)
	}

	if err := c.startAPIServer(ctx, o, store); err != nil {
		return nil, fmt.Errorf("starting the API server: %w", err)
	}
	if len(o.Copy) > 0 {
		time.Sleep(time.Millisecond) // the authorizer's informers take in the last of the default roles
		c.rights.NoteStart()
	}
	c.ready.Store(true)
	return c, nil
}

// Handler serves the API to clients that must authenticate.
func (c *ControlPlane) Handler() http.Handler { return c.handler }

// CopyRevision returns the newest resource version in the copy. An object with a later one has been written since.
func (c *ControlPlane) CopyRevision() int64 { return c.copyRevision }

// PodsCreated returns how many new pods have been admitted since the start.
func (c *ControlPlane) PodsCreated() int { return c.limiter.PodsCreated() }

// mustRun calls run in the background, and panics if that returns before ctx ends.
func mustRun(ctx context.Context, name string, run func() error) {
	go func() {
		err := run()
		if ctx.Err() == nil {
			panic(fmt.Sprintf("%s stopped: %v", name, err))
		}
	}()
}
