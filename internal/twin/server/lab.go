package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/bridge"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

var errRealTime = errors.New("the lab was started with --real-time, so it keeps to the wall clock")

// labAPI has the handlers of a lab's control port. They run on the twin's clock.
type labAPI struct {
	cluster    *cluster
	clock      *bridge.LabClock
	reportWarp twin.WarpReporter
	// version is what the API server says that it is. It is kept since that server may be down.
	version string
	// warping is full while a warp is under way. It is no mutex, since its holder sleeps.
	warping chan struct{}
}

// openLab prepares the cluster for a lab's users, and lets them in for good.
func (c *cluster) openLab(ctx context.Context, prepare twin.PrepareLab) error {
	if !c.config.Lab {
		return errors.New("the twin was not started as a lab")
	}
	reportWarp, err := prepare(ctx, c)
	if err != nil {
		return err
	}
	version, err := c.client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	c.SourceLoaded()
	c.fleet.ResetRejections()
	c.process.heartbeat.clearPhase()

	api := &labAPI{
		cluster: c, clock: c.process.bridge.NewLabClock(), reportWarp: reportWarp,
		version: version.GitVersion, warping: make(chan struct{}, 1),
	}
	c.labClock.Store(api.clock)
	c.process.bridge.ServeLab(api.clock, bridge.Lab{
		API:     c.plane.Handler(),
		Control: api.routes(),
		Virtual: !c.config.RealTime,
		OnStep:  c.process.heartbeat.beat, // at a low speed a second of cluster time would look like a freeze
	})
	return nil
}

// leasesUnseen reports whether no user can see a node's Lease before its next renewal but one.
func (c *cluster) leasesUnseen() bool {
	if !c.config.Lab {
		return true
	}
	clock := c.labClock.Load()
	return clock != nil && clock.WarpLeft() > 2*kubelet.LeasePeriod
}

// followAPIServer keeps a lab's API port closed while the API server's static pod is down.
func (c *cluster) followAPIServer() {
	if c.config.Lab {
		c.process.bridge.SetAPIDown(!c.Serving())
	}
}

func (a *labAPI) routes() http.Handler {
	mux := http.NewServeMux()
	twin.StatusRoute.Handle(mux, a.status)
	twin.SpeedRoute.Handle(mux, a.setSpeed)
	twin.WarpRoute.Handle(mux, a.warp)
	twin.PowerRoute.Handle(mux, a.power)
	mux.HandleFunc(http.MethodPost+" "+twin.ShellPath, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		a.cluster.fleet.Login(w, r, query.Get(twin.ShellNodeParam), query.Get(twin.ShellScriptParam))
	})
	return mux
}

func (a *labAPI) status(context.Context, twin.Nothing, func(twin.Progress)) (twin.LabStatus, error) {
	core := a.cluster.informers.Core().V1()
	nodes, _ := core.Nodes().Lister().List(labels.Everything()) // listing a cache cannot fail
	status := twin.LabStatus{
		Source:  a.cluster.Source().Name,
		Version: a.version,
		Clock:   time.Now().Truncate(time.Second),
		Speed:   a.clock.Speed(),
		Serving: a.cluster.Serving(),
		Nodes:   len(nodes),
		Pods:    len(core.Pods().Informer().GetStore().List()),
	}
	for _, node := range nodes {
		if kube.IsControlPlaneNode(node) {
			status.ControlPlane = append(status.ControlPlane, node.Name)
		}
		if nodeutil.IsNodeReady(node) {
			status.ReadyNodes++
		}
	}
	slices.Sort(status.ControlPlane)
	status.Operators = a.operators()
	return status, nil
}

// operators describes the operators that have run, and then those that are waiting for their first pod.
func (a *labAPI) operators() []twin.LabOperator {
	var all []twin.LabOperator
	waiting := slices.Clone(a.cluster.config.Operators.Requests)
	for _, activity := range a.cluster.OperatorActivities() {
		activity = activity.Masked(credential.MaskText)
		problem := strings.TrimSpace(activity.GivenUp.Reason + " " + activity.GivenUp.Message)
		all = append(all, twin.LabOperator{Name: activity.Workload.Path(), Pods: activity.Running, Problem: problem})
		waiting = slices.DeleteFunc(waiting, func(r operators.Request) bool { return r.IsFor(activity.Workload) })
	}
	for _, request := range waiting {
		all = append(all, twin.LabOperator{Name: request.String()})
	}
	return all
}

func (a *labAPI) setSpeed(_ context.Context, request twin.SpeedRequest, _ func(twin.Progress)) (twin.Nothing, error) {
	switch {
	case !request.Valid():
		return twin.Nothing{}, fmt.Errorf("a lab cannot run at the speed %v", request.Speed)
	case a.cluster.config.RealTime:
		return twin.Nothing{}, errRealTime
	}
	a.clock.SetSpeed(request.Speed)
	return twin.Nothing{}, nil
}

func (a *labAPI) warp(ctx context.Context, request twin.WarpRequest, report func(twin.Progress)) (twin.Warp, error) {
	switch {
	case !request.Valid():
		return twin.Warp{}, fmt.Errorf("a lab cannot warp by %v", request.By)
	case a.cluster.config.RealTime:
		return twin.Warp{}, errRealTime
	}
	// A second warp follows the first, so that each has a report of its own.
	select {
	case a.warping <- struct{}{}:
		defer func() { <-a.warping }()
	case <-ctx.Done():
		return twin.Warp{}, ctx.Err()
	}
	onProgress := func(played time.Duration) { report(twin.Progress{Phase: "warping", Played: played}) }
	onProgress(0)
	return a.reportWarp(ctx, func() error { return a.clock.Warp(ctx, request.By, onProgress) })
}

func (a *labAPI) power(_ context.Context, request twin.PowerRequest, _ func(twin.Progress)) (twin.Nothing, error) {
	machine, err := a.cluster.Machine(request.Node)
	if err != nil {
		return twin.Nothing{}, err
	}
	machine.Power(request.On)
	return twin.Nothing{}, nil
}
