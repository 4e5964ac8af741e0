package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/kubedry/kubedry/e2e/testoperator/api/v1"
)

// setUpWebhooks serves the mutating and the validating webhook. The builder adds the conversion webhook by itself.
func setUpWebhooks(manager ctrl.Manager, namespace string) error {
	limits := client.ObjectKey{Namespace: namespace, Name: "cache-limits"}
	return ctrl.NewWebhookManagedBy(manager, &v1.Cache{}).
		WithDefaulter(defaulter{}).
		WithValidator(validator{reader: manager.GetClient(), limits: limits}).
		Complete()
}

type defaulter struct{}

func (defaulter) Default(_ context.Context, cache *v1.Cache) error {
	cache.Spec = withDefaults(cache.Spec)
	return nil
}

func withDefaults(spec v1.CacheSpec) v1.CacheSpec {
	spec.Replicas = new(ptr.Deref(spec.Replicas, 1))
	spec.Image = cmp.Or(spec.Image, "nginx:stable")
	return spec
}

// validator refuses a Cache with more replicas than a ConfigMap allows. Without the ConfigMap there is no limit.
type validator struct {
	// reader is the manager's cache. Nothing else reads ConfigMaps from it, so the first validation starts their
	// informer, and waits for it while the API server waits for the answer.
	reader client.Reader
	limits client.ObjectKey
}

func (v validator) ValidateCreate(ctx context.Context, cache *v1.Cache) (admission.Warnings, error) {
	return nil, v.checkReplicas(ctx, cache)
}

// ValidateUpdate lets a Cache keep the replicas that it has, so that a lowered limit cannot block its finalizer.
func (v validator) ValidateUpdate(ctx context.Context, old, cache *v1.Cache) (admission.Warnings, error) {
	if ptr.Equal(old.Spec.Replicas, cache.Spec.Replicas) {
		return nil, nil
	}
	return nil, v.checkReplicas(ctx, cache)
}

func (validator) ValidateDelete(context.Context, *v1.Cache) (admission.Warnings, error) {
	return nil, nil
}

func (v validator) checkReplicas(ctx context.Context, cache *v1.Cache) error {
	var limits corev1.ConfigMap
	if err := v.reader.Get(ctx, v.limits, &limits); err != nil {
		return client.IgnoreNotFound(err)
	}
	limit, err := strconv.Atoi(limits.Data["maxReplicas"])
	if err != nil {
		return fmt.Errorf("reading maxReplicas of %s: %w", v.limits, err)
	}
	if replicas := *withDefaults(cache.Spec).Replicas; int(replicas) > limit {
		return fmt.Errorf("a cache may have at most %d replicas, and %s asks for %d", limit, cache.Name, replicas)
	}
	return nil
}
