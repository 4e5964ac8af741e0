package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"

	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// foreignFinalizer matches the finalizers that nothing else in the twin removes.
func foreignFinalizer(name string) bool {
	domain, _, _ := strings.Cut(name, "/")
	return name != metav1.FinalizerOrphanDependents && name != metav1.FinalizerDeleteDependents && !driverFinalizer(name) &&
		!slices.Contains([]string{
			"kubernetes.io", "batch.kubernetes.io", "resource.kubernetes.io", "service.kubernetes.io",
			"networking.k8s.io", "scheduling.k8s.io", "customresourcecleanup.apiextensions.k8s.io",
		}, domain)
}

// finalizer removes the other finalizers of objects that are being deleted,
// while a controller that may update those objects is running.
type finalizer struct {
	Cluster
	client      metadata.Interface
	pods        corelisters.PodLister
	permissions rbac.Permissions
}

func startFinalizers(ctx context.Context, c Cluster) error {
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	f := finalizer{c, client, c.Informers.Core().V1().Pods().Lister(), rbac.NewPermissions(c.Informers)}
	watched := map[schema.GroupVersionResource]bool{}
	go c.FollowKinds(ctx, func(ctx context.Context) {
		// Discovery is partial while an aggregated API is down, and still of use.
		resources, _ := garbagecollector.GetDeletableResources(ctx, c.Client.Discovery())
		for resource := range resources {
			if _, ignored := garbagecollector.DefaultIgnoredResources()[resource.GroupResource()]; !ignored && !watched[resource] {
				watched[resource] = f.watch(ctx, resource) == nil
			}
		}
		c.AllKinds.Start(ctx.Done())
	})
	return nil
}

func (f finalizer) watch(ctx context.Context, resource schema.GroupVersionResource) error {
	informer, err := f.AllKinds.ForResource(resource)
	if err != nil {
		return err
	}
	_, err = informer.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(obj any) bool {
			o, ok := obj.(metav1.Object)
			// The controller of one that was held in the source for long has had its chance.
			return ok && o.GetDeletionTimestamp() != nil && f.Since.Sub(o.GetDeletionTimestamp().Time) < patience &&
				slices.ContainsFunc(o.GetFinalizers(), foreignFinalizer)
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
			go f.release(ctx, resource, obj.(metav1.Object))
		}},
	})
	return err
}

// release waits for a controller that could let held go, and does it for them.
func (f finalizer) release(ctx context.Context, resource schema.GroupVersionResource, held metav1.Object) {
	client := f.client.Resource(resource).Namespace(held.GetNamespace())
	time.Sleep(operatorDelay)
	_ = wait.PollUntilContextCancel(ctx, retryPeriod, true, func(ctx context.Context) (bool, error) {
		pods, _ := f.pods.List(labels.Everything())
		controller := f.permissions.Among(pods).Find(resource.GroupResource(), held.GetNamespace(), "update", "patch")
		if controller == nil {
			return false, nil
		}
		current, err := client.Get(ctx, held.GetName(), metav1.GetOptions{})
		if err != nil || current.UID != held.GetUID() {
			return err == nil || apierrors.IsNotFound(err), nil
		}
		kept := []string{}
		for _, name := range current.Finalizers {
			if foreignFinalizer(name) {
				f.Assumed.Note("A running controller with permission for it removes these finalizers", byAccount(name, controller))
			} else {
				kept = append(kept, name)
			}
		}
		list, _ := json.Marshal(kept)
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"finalizers":%s}}`, current.ResourceVersion, list)
		_, err = client.Patch(ctx, held.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		return err == nil, nil
	})
}
