package syncer

import (
	"context"
	"io"
	"log/slog"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v4/pkg/action"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/inprocess"
)

// This file connects Helm's actions to a twin.

const defaultHelmTimeout = 5 * time.Minute

// helm works on one release.
type helm struct {
	waiter
	app, old *gitops.App
	// definition is nil unless the release is Flux's.
	definition    *helmv2.HelmRelease
	client        *client
	configuration *action.Configuration
}

func (r *run) newHelm(ctx context.Context, app, old *gitops.App, definition *helmv2.HelmRelease) (*helm, error) {
	h := &helm{waiter: r.newWaiter(ctx, app.Objects), app: app, old: old, definition: definition, client: r.writer}
	var err error
	if definition != nil {
		if h.client, err = r.writerAs(ctx, definition.Namespace, definition.Spec.ServiceAccountName); err != nil {
			return nil, err
		}
	}
	config := rest.CopyConfig(h.client.config)
	// Helm has only a global for its field manager, and would use the program's name.
	config.Transport = kube.ReplaceParameter(config.Transport, "fieldManager", h.manager())
	getter, err := inprocess.NewClientGetter(config, app.Release.Namespace, "")
	if err != nil {
		return nil, err
	}
	inner := helmkube.New(getter)
	inner.SetLogger(slog.DiscardHandler)
	h.configuration = action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	h.configuration.RESTClientGetter = getter
	h.configuration.KubeClient = helmClient{Client: inner, ctx: ctx, waiter: h.waiter}
	h.configuration.HookOutputFunc = discardHookOutput
	h.configuration.Releases, err = h.releases(ctx)
	return h, err
}

func (h *helm) manager() string {
	if h.definition != nil {
		return "helm-controller"
	}
	return "helm"
}

// rediscover has Helm learn of the kinds that have appeared since its last attempt.
func (h *helm) rediscover() {
	h.configuration.Capabilities = nil
	if mapper, err := h.configuration.RESTClientGetter.ToRESTMapper(); err == nil {
		meta.MaybeResetRESTMapper(mapper)
	}
}

// releases returns the store of the release's history. It is in memory, so that Helm's records are no part of the
// change. It starts with the last record of the base's install, or of the cluster. If there is none that can be read,
// and the cluster has objects of the release, it starts with what the base renders to.
func (h *helm) releases(ctx context.Context) (*storage.Storage, error) {
	memory := driver.NewMemory()
	memory.SetNamespace(h.app.Release.Namespace)
	store := storage.Init(memory)
	store.SetLogger(slog.DiscardHandler)

	key := gitops.KindRelease.Named(h.app.Release.Namespace, h.app.Release.Name)
	if installed, isKnown := h.stores.Load(key); isKnown {
		return installed.(*storage.Storage), nil
	}
	h.stores.Store(key, store)
	last, err := h.lastInCluster()
	if err != nil {
		return nil, err
	}
	if last == nil && h.old != nil && h.old.Release != nil && h.api.hasAny(ctx, h.old.Objects) {
		last = standInFor(h.old.Release)
	}
	if last == nil {
		return store, nil
	}
	return store, store.Create(last)
}

func (h *helm) lastInCluster() (release.Releaser, error) {
	clientset, err := kubernetes.NewForConfig(h.api.config)
	if err != nil {
		return nil, err
	}
	namespace := h.app.Release.Namespace
	if h.definition != nil {
		namespace = h.definition.GetStorageNamespace()
	}
	secrets := driver.NewSecrets(clientset.CoreV1().Secrets(namespace))
	secrets.SetLogger(slog.DiscardHandler)
	inCluster := storage.Init(secrets)
	inCluster.SetLogger(slog.DiscardHandler)
	last, err := inCluster.Deployed(h.app.Release.Name)
	if err != nil {
		return nil, nil //nolint:nilerr // there is no such release, or a snapshot has only placeholders for it
	}
	return last, nil
}

// standInFor returns the record that Helm would have of a release. It says that the release was applied on the client's
// side, where Helm goes by the manifest alone. So it does not matter who owns the fields in the cluster.
func standInFor(base *gitops.Release) *releasev1.Release {
	return &releasev1.Release{
		Name: base.Name, Namespace: base.Namespace, Version: 1, Manifest: base.Manifest, Hooks: base.Hooks,
		Config:      base.Values,
		Chart:       &chartv2.Chart{Metadata: &chartv2.Metadata{Name: base.Name}},
		Info:        &releasev1.Info{Status: releasecommon.StatusDeployed},
		ApplyMethod: string(releasev1.ApplyMethodClientSideApply),
	}
}

func (h *helm) countRevisions() int {
	history, _ := h.configuration.Releases.History(h.app.Release.Name) // it fails if there is none
	return len(history)
}

func (h *helm) wasServerSide() bool {
	last, _ := h.configuration.Releases.Last(h.app.Release.Name) // it fails if there is none
	typed, isKnown := last.(*releasev1.Release)
	return isKnown && typed.ApplyMethod == string(releasev1.ApplyMethodServerSideApply)
}

func discardHookOutput(_, _, _ string) io.Writer { return io.Discard }

// helmClient is Helm's client with kubedry's way of waiting, which knows that no operator runs.
type helmClient struct {
	*helmkube.Client
	ctx    context.Context
	waiter waiter
}

func (c helmClient) GetWaiter(strategy helmkube.WaitStrategy) (helmkube.Waiter, error) {
	return helmWaiter{c, strategy == helmkube.HookOnlyStrategy}, nil
}

func (c helmClient) GetWaiterWithOptions(
	strategy helmkube.WaitStrategy, _ ...helmkube.WaitOption,
) (helmkube.Waiter, error) {
	return c.GetWaiter(strategy)
}

type helmWaiter struct {
	client       helmClient
	onlyForHooks bool
}

func (w helmWaiter) Wait(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.awaitUnlessOnlyForHooks(resources, readyButForJobs, timeout)
}

func (w helmWaiter) WaitWithJobs(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.awaitUnlessOnlyForHooks(resources, ready, timeout)
}

// WaitForDelete is also how Helm waits for an old hook to go.
func (w helmWaiter) WaitForDelete(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.awaitUnlessOnlyForHooks(resources, gone, timeout)
}

func (w helmWaiter) WatchUntilReady(resources helmkube.ResourceList, timeout time.Duration) error {
	return helmWaiter{client: w.client}.awaitUnlessOnlyForHooks(resources, finished, timeout)
}

func (w helmWaiter) awaitUnlessOnlyForHooks(resources helmkube.ResourceList, wanted goal, timeout time.Duration) error {
	if w.onlyForHooks {
		return nil
	}
	var objects []*unstructured.Unstructured
	for _, info := range resources {
		apiVersion, kind := info.Mapping.GroupVersionKind.ToAPIVersionAndKind()
		objects = append(objects, stub(apiVersion, kind, info.Namespace, info.Name))
	}
	return w.client.waiter.await(w.client.ctx, objects, wanted, timeout)
}
