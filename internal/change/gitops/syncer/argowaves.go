package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the phases, waves and hooks of Argo CD. It follows gitops-engine/pkg/sync/sync_context.go in
// github.com/argoproj/argo-cd, which cannot be imported with the twin's version of Go.

const (
	argoManager = "argocd-controller"
	waveDelay   = 2 * time.Second
)

// phase is a part of a sync, or of a deletion. The phases are in order.
type phase int

const (
	preSync phase = iota
	preDelete
	mainPhase
	postSync
	postDelete
	syncFail
)

var (
	argoPhases = map[string]phase{
		"PreSync": preSync, "Sync": mainPhase, "PostSync": postSync, "SyncFail": syncFail,
		"PreDelete": preDelete, "PostDelete": postDelete,
	}
	helmPhases = map[string]phase{
		"pre-install": preSync, "pre-upgrade": preSync, "post-install": postSync, "post-upgrade": postSync,
		"pre-delete": preDelete, "post-delete": postDelete,
	}
)

// isHook reports whether an object is run at some point, and not kept.
func isHook(object *unstructured.Unstructured) bool {
	annotations := object.GetAnnotations()
	ofHelm := annotations["helm.sh/hook"]
	return annotations["argocd.argoproj.io/hook"] != "" || ofHelm != "" && ofHelm != "crd-install"
}

// phasesOf returns the phases in which an object is applied. A test, or a hook that is to be skipped, has none.
func phasesOf(object *unstructured.Unstructured) []phase {
	if !isHook(object) {
		return []phase{mainPhase}
	}
	names, known := listIn(object, "argocd.argoproj.io/hook"), argoPhases
	if len(names) == 0 {
		names, known = listIn(object, "helm.sh/hook"), helmPhases
	}
	var phases []phase
	for _, name := range names {
		if p, isKnown := known[name]; isKnown && !slices.Contains(phases, p) {
			phases = append(phases, p)
		}
	}
	return phases
}

func waveOf(object *unstructured.Unstructured) int {
	for _, annotation := range []string{"argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"} {
		if number, err := strconv.Atoi(object.GetAnnotations()[annotation]); err == nil {
			return number
		}
	}
	return 0
}

// hasDeletePolicy reports whether a hook is deleted at some point, which is named as Argo CD does.
func hasDeletePolicy(hook *unstructured.Unstructured, policy string) bool {
	policies := listIn(hook, "argocd.argoproj.io/hook-delete-policy")
	policies = append(policies, listIn(hook, "helm.sh/hook-delete-policy")...)
	if len(policies) == 0 {
		return policy == "BeforeHookCreation"
	}
	isIt := func(given string) bool { return strings.EqualFold(strings.ReplaceAll(given, "-", ""), policy) }
	return slices.ContainsFunc(policies, isIt)
}

// wave is what is done at once. Its objects must be healthy before the next begins.
type wave struct {
	phase  phase
	number int
	// stale has the objects to delete.
	stale, objects, hooks []*unstructured.Unstructured
}

// waveList collects objects into waves.
type waveList map[[2]int]*wave

func (l waveList) at(p phase, number int) *wave {
	key := [2]int{int(p), number}
	if l[key] == nil {
		l[key] = &wave{phase: p, number: number}
	}
	return l[key]
}

// add puts an object into its waves among some phases. A hook with only a generateName gets its name.
func (l waveList) add(object *unstructured.Unstructured, phases ...phase) {
	for _, p := range phasesOf(object) {
		if !slices.Contains(phases, p) {
			continue
		}
		w := l.at(p, waveOf(object))
		if !isHook(object) {
			w.objects = append(w.objects, object)
			continue
		}
		hook := object.DeepCopy()
		hook.SetName(cmp.Or(hook.GetName(), fmt.Sprintf("%s%d%d", hook.GetGenerateName(), p, time.Now().Unix())))
		w.hooks = append(w.hooks, hook)
	}
}

// addStale has objects deleted in the reverse order of their waves.
func (l waveList) addStale(objects []*unstructured.Unstructured) {
	var numbers []int
	for _, object := range objects {
		numbers = append(numbers, waveOf(object))
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	for _, object := range objects {
		w := l.at(mainPhase, numbers[len(numbers)-1-slices.Index(numbers, waveOf(object))])
		w.stale = append(w.stale, object)
	}
}

func (l waveList) sorted() []*wave {
	return slices.SortedFunc(maps.Values(l), func(a, b *wave) int {
		return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.number, b.number))
	})
}

// wavesOf returns the waves of a sync that applies some objects and prunes others.
func (s *argoSync) wavesOf(objects, stale []*unstructured.Unstructured) []*wave {
	waves := waveList{}
	for _, object := range objects {
		waves.add(object, preSync, mainPhase, postSync, syncFail)
	}
	isLast := func(object *unstructured.Unstructured) bool { return s.option(object, "PruneLast") == "true" }
	waves.addStale(slices.DeleteFunc(slices.Clone(stale), isLast))
	if last := kube.Filter(stale, isLast); len(last) > 0 {
		number := 0
		for _, w := range waves {
			if w.phase == mainPhase {
				number = max(number, w.number)
			}
		}
		waves.at(mainPhase, number+1).stale = last
	}
	return waves.sorted()
}

// wavesOfDeletion returns the waves in which an Application's objects are deleted, between the hooks for that.
func (s *argoSync) wavesOfDeletion(objects, stale []*unstructured.Unstructured) []*wave {
	waves := waveList{}
	for _, object := range objects {
		waves.add(object, preDelete, postDelete)
	}
	waves.addStale(stale)
	return waves.sorted()
}

// runWaves runs waves in order up to the first that fails, and then those for a failure.
func (s *argoSync) runWaves(ctx context.Context, waves []*wave) error {
	onFailure := kube.Filter(waves, func(w *wave) bool { return w.phase == syncFail })
	waves = waves[:len(waves)-len(onFailure)]
	var ran []*unstructured.Unstructured
	err := s.createDefinitions(ctx, waves)
	for i := 0; i < len(waves) && err == nil; i++ {
		ran = append(ran, waves[i].hooks...)
		err = s.runWave(ctx, waves[i], i == len(waves)-1)
	}
	policy := "HookSucceeded"
	if err != nil {
		policy = "HookFailed"
		for _, w := range onFailure {
			_ = s.runWave(ctx, w, true) // the sync has failed either way
		}
	}
	return cmp.Or(err, s.deleteHooks(ctx, ran, policy))
}

// createDefinitions creates the new namespaces and kinds of all waves. Argo CD moves those before whatever needs them.
func (s *argoSync) createDefinitions(ctx context.Context, waves []*wave) error {
	var missing []*unstructured.Unstructured
	for _, w := range waves {
		var definitions []*unstructured.Unstructured
		definitions, w.objects = splitDefinitions(w.objects)
		for _, object := range definitions {
			if s.api.live(ctx, object) == nil {
				missing = append(missing, object)
			} else {
				w.objects = append(w.objects, object)
			}
		}
	}
	return s.retry(ctx, func() error { return s.apply(ctx, missing) })
}

func (s *argoSync) runWave(ctx context.Context, w *wave, isLast bool) error {
	propagation := metav1.DeletePropagationForeground
	if slices.Contains(s.options(), "PrunePropagationPolicy=background") {
		propagation = metav1.DeletePropagationBackground
	} else if slices.Contains(s.options(), "PrunePropagationPolicy=orphan") {
		propagation = metav1.DeletePropagationOrphan
	}
	if err := s.prune(ctx, s.old, w.stale, propagation); err != nil {
		return err
	}
	if err := s.deleteHooks(ctx, w.hooks, "BeforeHookCreation"); err != nil {
		return err
	}
	if err := s.retry(ctx, func() error { return s.apply(ctx, slices.Concat(w.objects, w.hooks)) }); err != nil {
		return err
	}
	s.turns.define(w.objects)
	if err := s.await(ctx, w.hooks, finished, 0); err != nil || isLast {
		return err
	}
	if err := change.Sleep(ctx, waveDelay); err != nil {
		return err
	}
	if err := s.await(ctx, w.objects, ready, 0); err != nil {
		return err
	}
	deleted := kube.Filter(w.stale, func(object *unstructured.Unstructured) bool {
		live := s.api.live(ctx, object)
		return live != nil && live.GetDeletionTimestamp() != nil
	})
	return cmp.Or(s.await(ctx, deleted, gone, 0), s.awaitApplications(ctx, w.objects))
}

// awaitApplications waits for the Applications among some objects, if Argo CD has been told how to judge their health.
func (s *argoSync) awaitApplications(ctx context.Context, objects []*unstructured.Unstructured) error {
	children := s.appsAmong(objects, s.app.Ref)
	var settings corev1.ConfigMap
	key := runtimeclient.ObjectKey{Namespace: s.app.Ref.Namespace, Name: "argocd-cm"}
	if len(children) == 0 || s.api.Get(ctx, key, &settings) != nil {
		return nil //nolint:nilerr // by default an Application has no health
	}
	if settings.Data["resource.customizations.health.argoproj.io_Application"] == "" &&
		!strings.Contains(settings.Data["resource.customizations"], "argoproj.io/Application") {
		return nil
	}
	var theirs gitops.Apps
	for _, child := range children {
		theirs = append(theirs, s.Head.Find(child))
	}
	kept := kube.Filter(s.objectsOf(theirs), func(object *unstructured.Unstructured) bool { return !isHook(object) })
	waiter := s.newWaiter(ctx, kept)
	if err := s.awaitApps(ctx, children); err != nil {
		return err
	}
	return waiter.await(ctx, kept, ready, 0)
}

// deleteHooks deletes those hooks that have a delete policy, and waits until they are gone.
func (s *argoSync) deleteHooks(ctx context.Context, hooks []*unstructured.Unstructured, policy string) error {
	hooks = kube.Filter(hooks, func(hook *unstructured.Unstructured) bool { return hasDeletePolicy(hook, policy) })
	for _, hook := range hooks {
		if live := s.api.live(ctx, hook); live != nil {
			if err := s.delete(ctx, live, metav1.DeletePropagationForeground); err != nil {
				return err
			}
		}
	}
	return s.await(ctx, hooks, gone, 0)
}

// method is the kubectl command with which an object is written.
type method struct {
	verb              string
	serverSide, force bool
}

func (s *argoSync) methodFor(ctx context.Context, object *unstructured.Unstructured) method {
	force := s.option(object, "Force") == "true"
	switch {
	case s.option(object, "Replace") != "true":
		// The base's large objects are in the real cluster, in whatever way they got there.
		serverSide := s.option(object, "ServerSideApply") == "true" || s.isInstall && !kubectl.FitsLastApplied(object)
		return method{verb: "apply", serverSide: serverSide, force: force && !serverSide}
	case s.api.live(ctx, object) == nil:
		return method{verb: "create"}
	}
	_, others := splitDefinitions([]*unstructured.Unstructured{object})
	return method{verb: "replace", force: force && len(others) > 0} // Argo CD never deletes the former to replace them
}

// apply writes objects in the order of their kinds. Those that follow each other and go the same way share a command.
func (s *argoSync) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return installRank(a) - installRank(b) })
	var failures []error
	for len(objects) > 0 {
		how, count := s.methodFor(ctx, objects[0]), 1
		for count < len(objects) && s.methodFor(ctx, objects[count]) == how {
			count++
		}
		flags := []kubectl.Flag{{Name: "field-manager", Value: argoManager}}
		if how.serverSide {
			flags = append(flags, kubectl.ServerSide...)
		} else if how.force {
			flags = append(flags, kubectl.Flag{Name: "force", Value: "true"})
		}
		failures = append(failures, s.kubectl(ctx, s.app, how.verb, objects[:count], flags...))
		objects = objects[count:]
	}
	return errors.Join(failures...)
}
