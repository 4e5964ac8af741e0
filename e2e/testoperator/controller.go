package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/kubedry/kubedry/e2e/testoperator/api/v1"
)

const finalizer = "test.kubedry.dev/registration"

// The reasons of the condition Ready.
const (
	reasonAvailable           = "Available"
	reasonProgressing         = "Progressing"
	reasonSecretNotFound      = "SecretNotFound"
	reasonDatabaseUnreachable = "DatabaseUnreachable"
	reasonReconcileFailed     = "ReconcileFailed"
)

type reconciler struct {
	client.Client
	// uncached reads the kinds that the operator may not watch in every namespace.
	uncached client.Reader
	version  string
	// firstSeen has the time at which each delayed generation was noticed. There is one worker, so it needs no lock.
	firstSeen map[generation]time.Time
}

type generation struct {
	cache  types.UID
	number int64
}

func setUpController(manager ctrl.Manager, version string) error {
	return ctrl.NewControllerManagedBy(manager).
		For(&v1.Cache{}).
		Owns(&appsv1.StatefulSet{}).
		Owns(&corev1.Service{}).
		Complete(&reconciler{
			Client:    manager.GetClient(),
			uncached:  manager.GetAPIReader(),
			version:   version,
			firstSeen: map[generation]time.Time{},
		})
}

// Reconcile brings a Cache's objects and status up to date. The controller logs an error, and retries with back-off.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	cache := &v1.Cache{}
	if err := r.Get(ctx, request.NamespacedName, cache); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if cache.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, cache)
	}
	if left := r.delayLeft(cache); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	if err := r.editFinalizers(ctx, cache, controllerutil.AddFinalizer); err != nil {
		return ctrl.Result{}, err
	}

	before := cache.DeepCopy()
	reason, err := r.sync(ctx, cache)
	if apierrors.IsAlreadyExists(err) { // the informer has yet to see what the last call created
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	setReady(cache, reason, err)
	if !equality.Semantic.DeepEqual(before.Status, cache.Status) {
		err = errors.Join(err, r.Status().Patch(ctx, cache, client.MergeFrom(before)))
	}
	return ctrl.Result{}, err
}

// sync writes a Cache's objects, counts its ready replicas, and returns the reason of its condition Ready.
func (r *reconciler) sync(ctx context.Context, cache *v1.Cache) (string, error) {
	if name := cache.Spec.PasswordSecret; name != "" {
		err := r.uncached.Get(ctx, client.ObjectKey{Namespace: cache.Namespace, Name: name}, &corev1.Secret{})
		if apierrors.IsNotFound(err) {
			return reasonSecretNotFound, fmt.Errorf("reading the password: %w", err)
		} else if err != nil {
			return reasonReconcileFailed, err
		}
	}
	if err := errors.Join(r.register(ctx, cache), r.syncService(ctx, cache)); err != nil {
		return reasonReconcileFailed, err
	}
	set, err := r.syncStatefulSet(ctx, cache)
	if err != nil {
		return reasonReconcileFailed, err
	}
	cache.Status.ReadyReplicas = set.Status.ReadyReplicas
	if !isRolledOut(set) {
		return reasonProgressing, nil
	}
	if address := cache.Spec.Database; address != "" {
		connection, err := net.DialTimeout("tcp", address, 2*time.Second)
		if err != nil {
			return reasonDatabaseUnreachable, err
		}
		_ = connection.Close()
	}
	return reasonAvailable, nil
}

func setReady(cache *v1.Cache, reason string, err error) {
	ready := metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionFalse,
		ObservedGeneration: cache.Generation,
		Reason:             reason,
		Message:            fmt.Sprint("ready replicas: ", cache.Status.ReadyReplicas),
	}
	if err != nil {
		ready.Message = err.Error()
	}
	if reason == reasonAvailable {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&cache.Status.Conditions, ready)
	cache.Status.ObservedGeneration = cache.Generation
}

// delayLeft returns how much longer a Cache's new generation must wait.
func (r *reconciler) delayLeft(cache *v1.Cache) time.Duration {
	current := generation{cache.UID, cache.Generation}
	if cache.Status.ObservedGeneration == cache.Generation {
		delete(r.firstSeen, current)
		return 0
	}
	if _, seen := r.firstSeen[current]; !seen {
		r.firstSeen[current] = time.Now()
	}
	return cache.Spec.Delay.Duration - time.Since(r.firstSeen[current])
}

// finalize deletes what the garbage collector would leave behind, and then lets the Cache go.
func (r *reconciler) finalize(ctx context.Context, cache *v1.Cache) error {
	if err := r.Delete(ctx, registration(cache)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(r.editFinalizers(ctx, cache, controllerutil.RemoveFinalizer))
}

// editFinalizers adds or removes the operator's finalizer, and writes the Cache if that changed it.
func (r *reconciler) editFinalizers(ctx context.Context, cache *v1.Cache, edit func(client.Object, string) bool) error {
	before := cache.DeepCopy()
	if !edit(cache, finalizer) {
		return nil
	}
	return r.Patch(ctx, cache, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
