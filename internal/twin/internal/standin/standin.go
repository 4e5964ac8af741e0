package standin

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

// StandIn does the work of one piece of software that does not run in a twin.
//
// A stand-in watches the cluster from the time that it is constructed, and acts on it only after Start.
// One that is switched off is never started, so all the work that it finds stays pending.
type StandIn interface {
	// Name is the stand-in's name in package standins.
	Name() string
	// Handles returns the resources that the stand-in acts on or answers for.
	Handles() []schema.GroupResource
	// Start has the stand-in work until ctx ends. It does not block.
	Start(ctx context.Context)
	// Pending returns the work that the stand-in has found and has not done. It is called every few seconds
	// of a rehearsal, so its cost must follow the amount of work and not the size of the cluster.
	Pending() []Work
}

// Work is something that waits for a stand-in.
type Work struct {
	// Subject names what waits, for a report, as in "PersistentVolumeClaim shop/data".
	Subject string
	// UID is that of the object that waits. It is empty for a call that was refused.
	UID types.UID
	// Due is when the object will have been served. It is zero or past if that is not known.
	Due time.Time
}

// described gives a stand-in the Name and Handles of its entry in package standins.
type described struct{ info standins.Info }

func (d described) Name() string                    { return d.info.Name }
func (d described) Handles() []schema.GroupResource { return d.info.Handles }

// Set is the stand-ins of one twin.
type Set struct {
	running     []StandIn
	switchedOff []StandIn
	created     *createdObjects
}

// Start runs every stand-in whose name is not in off until ctx ends, and has gateway pass calls to them.
// It starts env.Informers, and returns when their caches are filled.
func Start(ctx context.Context, env Env, gateway *Gateway, off []string) (*Set, error) {
	if err := standins.CheckNames(off); err != nil {
		return nil, err
	}
	operators := newOperators(env.Informers, env.Real)
	crds := watchCRDs(ctx, env)
	backends := newBackends(ctx, env, operators)
	created := newCreatedObjects(ctx, env)
	all := []StandIn{
		backends.admission,
		backends.aggregated,
		backends.budgets,
		newCertManager(ctx, env, operators, crds),
		backends.conversion,
		created,
		newCSIDrivers(ctx, env),
		newExternalSecrets(ctx, env, operators, crds),
		newFargate(ctx, env),
		newFinalizers(ctx, env, operators),
		newLoadBalancer(ctx, env),
		backends.metrics,
		newNodeAutoscaler(ctx, env, crds),
		newReadinessGates(ctx, env, operators),
	}
	env.Informers.Start(ctx.Done())
	env.Informers.WaitForCacheSync(ctx.Done())
	operators.learn(env.Source)

	set := &Set{created: created}
	for _, standIn := range all {
		if slices.Contains(off, standIn.Name()) {
			set.switchedOff = append(set.switchedOff, standIn)
			continue
		}
		standIn.Start(ctx)
		set.running = append(set.running, standIn)
	}
	if env.Router != nil {
		startRoutes(ctx, env, crds)
	}
	backends.apiServer.start(ctx)
	gateway.backends.Store(backends)
	return set, nil
}

// Due returns when each object that waits for a running stand-in will have been served.
func (s *Set) Due() map[types.UID]time.Time {
	now := time.Now()
	due := map[types.UID]time.Time{}
	for _, standIn := range s.running {
		for _, work := range standIn.Pending() {
			if !work.Due.Before(now) && work.Due.After(due[work.UID]) {
				due[work.UID] = work.Due
			}
		}
	}
	return due
}

// Status returns the stand-ins that are switched off, each with the work that is undone at present,
// and the objects that were created on a guess.
func (s *Set) Status() standins.Status {
	status := standins.Status{Guessed: s.created.guesses()}
	for _, standIn := range s.switchedOff {
		var undone []string
		for _, work := range standIn.Pending() {
			undone = append(undone, work.Subject)
		}
		slices.Sort(undone)
		status.Off = append(status.Off, standins.SwitchedOff{Name: standIn.Name(), Undone: slices.Compact(undone)})
	}
	return status
}
