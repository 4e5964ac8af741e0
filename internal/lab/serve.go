package lab

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/bridge"
)

// The routes of the side door.
const (
	statusPath = bridge.SidePath + "status"
	speedPath  = bridge.SidePath + "speed"
	warpPath   = bridge.SidePath + "warp"
	powerPath  = bridge.SidePath + "power"
	loginPath  = bridge.SidePath + "login"
)

// The speeds that a lab takes.
const (
	SlowestSpeed = 0.01
	FastestSpeed = 1000
)

// Job is a lab, as sent to a twin.
type Job struct{ RealTime bool }

// Status describes a lab. One that is not running has only its Name, State and Problem.
type Status struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Problem string `json:"problem,omitempty"`

	Server     string `json:"server,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	AuditLog   string `json:"auditLog,omitempty"`
	PID        int    `json:"pid,omitempty"`

	Source  string    `json:"source,omitempty"`
	Version string    `json:"version,omitempty"`
	Clock   time.Time `json:"clock,omitzero"`
	Speed   float64   `json:"speed,omitempty"`
	// Serving is false while the API server's static pod is down.
	Serving    bool `json:"serving"`
	Nodes      int  `json:"nodes"`
	ReadyNodes int  `json:"readyNodes"`
	Pods       int  `json:"pods"`
	// ControlPlane has the nodes with that role.
	ControlPlane []string `json:"controlPlane,omitempty"`
}

// resident is a twin that is being used as a lab.
type resident struct {
	twin.Cluster
	Job
	observer *observe.Observer
	version  string
	// clock is set before opened is closed.
	clock  *bridge.Residence
	opened chan struct{}
	// marking is held by whoever starts the observer's history anew.
	marking chan struct{}
}

// Serve is the job of a lab's twin. It returns only if it cannot start.
func Serve(ctx context.Context, started twin.Cluster, job Job) (nothing struct{}, err error) {
	cluster := started.(twin.LabCluster)
	h := &resident{Cluster: cluster, Job: job, opened: make(chan struct{}), marking: make(chan struct{}, 1)}
	if h.observer, err = rehearse.Settle(ctx, cluster); err != nil {
		return nothing, err
	}
	version, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config()).ServerVersion()
	if err != nil {
		return nothing, err
	}
	h.version = version.GitVersion
	cluster.EnableImageLookups()
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+statusPath, h.serveStatus)
	mux.HandleFunc("POST "+speedPath, h.serveSpeed)
	mux.HandleFunc("POST "+warpPath, h.serveWarp)
	mux.HandleFunc("POST "+powerPath, func(w http.ResponseWriter, r *http.Request) {
		if machine, err := cluster.Machine(r.FormValue("node")); err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
		} else {
			machine.Power(r.FormValue("on") == "true")
		}
	})
	mux.HandleFunc("POST "+loginPath, func(w http.ResponseWriter, r *http.Request) {
		cluster.Login(w, r, r.URL.Query().Get("node"), r.URL.Query().Get("script"))
	})
	h.clock = cluster.Open(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-h.opened
		mux.ServeHTTP(w, r)
	}))
	close(h.opened)
	for { // only a warp has a use for the history, which would grow without end
		time.Sleep(10 * time.Minute)
		h.marking <- struct{}{}
		h.observer.Mark()
		<-h.marking
	}
}

func (h *resident) serveStatus(w http.ResponseWriter, _ *http.Request) {
	state, _ := h.observer.Now()
	status := Status{
		Source: h.Source().Name, Version: h.version, Clock: time.Now().Truncate(time.Second), Speed: h.clock.Speed(),
		Serving: h.Serving(), Nodes: len(state.Nodes), Pods: len(state.Pods),
	}
	for _, node := range state.Nodes {
		if kube.IsControlPlaneNode(node) {
			status.ControlPlane = append(status.ControlPlane, node.Name)
		}
		if nodeutil.IsNodeReady(node) {
			status.ReadyNodes++
		}
	}
	kube.ReplyJSON(w, http.StatusOK, status)
}

// hasOwnClock answers the request if the lab does not.
func (h *resident) hasOwnClock(w http.ResponseWriter) bool {
	if h.RealTime {
		http.Error(w, "the lab was started with --real-time, so it keeps to the wall clock", http.StatusConflict)
	}
	return !h.RealTime
}

func (h *resident) serveSpeed(w http.ResponseWriter, r *http.Request) {
	if speed, err := ParseSpeed(r.FormValue("speed")); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if h.hasOwnClock(w) {
		h.clock.SetSpeed(speed)
	}
}

// ParseSpeed takes a number, with or without an x after it.
func ParseSpeed(text string) (float64, error) {
	speed, err := strconv.ParseFloat(strings.TrimSuffix(text, "x"), 64)
	if err == nil && speed >= SlowestSpeed && speed <= FastestSpeed {
		return speed, nil
	}
	return 0, fmt.Errorf("a speed is a number from %v to %v, where 1 is real time, not %q", SlowestSpeed, FastestSpeed, text)
}
