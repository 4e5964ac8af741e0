package standin

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// secretProduct describes an operator that keeps a Secret for each object of one custom resource.
type secretProduct struct {
	// info must have the name of the real operator's Deployment.
	info standins.Info
	// providerOf names an object's issuer or store, as if that were in the object's namespace.
	providerOf func(object *unstructured.Unstructured) kube.Ref
	// secretOf returns what an object asks for. provider is nil if the twin does not have it.
	secretOf func(object, provider *unstructured.Unstructured) wantedSecret
}

// secretOperator stands in for a secretProduct. It writes each Secret with placeholders for values, and sets the
// Ready condition of its object.
type secretOperator struct {
	*controllerGroup
	product      secretProduct
	env          Env
	operators    *operators
	installation *installation
	providers    *providers
	secrets      coreinformers.SecretInformer
	pods         coreinformers.PodInformer
	// objects is nil until the custom resource is defined.
	objects atomic.Pointer[customResource]

	historyMu sync.Mutex
	history   map[types.UID]secretHistory
}

// These index custom resources by the namespace and name of their Secret, and by the name of their provider.
const (
	bySecret   = "secret"
	byProvider = "provider"
)

// newSecretOperator returns a stand-in that works from the time that the product's resource is defined.
func newSecretOperator(
	ctx context.Context, env Env, operators *operators, crds cache.SharedIndexInformer, product secretProduct,
) *secretOperator {
	core := env.Informers.Core().V1()
	o := &secretOperator{
		controllerGroup: newControllerGroup(product.info),
		product:         product,
		env:             env,
		operators:       operators,
		installation:    newInstallation(env.Informers, product.info.Name),
		providers:       newProviders(env.Source),
		secrets:         core.Secrets(),
		pods:            core.Pods(),
		history:         map[types.UID]secretHistory{},
	}
	o.secrets.Informer() // the factory starts only the informers that it has been asked for
	whenDefined(crds, product.info.Handles[0], func(kind kube.Kind, resource schema.GroupVersionResource) {
		o.watchObjects(ctx, newCustomResource(env, kind, resource))
	})
	for _, provider := range product.info.Providers {
		whenDefined(crds, provider, func(kind kube.Kind, resource schema.GroupVersionResource) {
			o.watchProviders(ctx, newCustomResource(env, kind, resource))
		})
	}
	return o
}

// watchObjects adds the controller of the custom resource. An object is looked at when it changes,
// when its Secret or its provider changes, and when a new pod reads its Secret.
func (o *secretOperator) watchObjects(ctx context.Context, objects *customResource) {
	_ = objects.informer.AddIndexers(cache.Indexers{ // this fails only if the informer has stopped
		bySecret: func(item any) ([]string, error) {
			object := item.(*unstructured.Unstructured)
			return []string{object.GetNamespace() + "/" + o.product.secretOf(object, nil).name}, nil
		},
		byProvider: func(item any) ([]string, error) {
			return []string{o.product.providerOf(item.(*unstructured.Unstructured)).Name}, nil
		},
	})
	onEvent(objects.informer, o.remember)
	c := o.controllerOf(ctx, objects, o.needsWork, o.work)
	o.operators.changed.fireOn(objects.informer) // an object that becomes Ready is a trace of the operator

	enqueue := func(index, value string) {
		keys, _ := objects.informer.GetIndexer().IndexKeys(index, value)
		for _, key := range keys {
			c.enqueue(key)
		}
	}
	o.providers.onChange(func(name string) { enqueue(byProvider, name) })
	onEvent(o.secrets.Informer(), func(secret *corev1.Secret, _ watch.EventType) {
		enqueue(bySecret, secret.Namespace+"/"+secret.Name)
	})
	onEvent(o.pods.Informer(), func(pod *corev1.Pod, event watch.EventType) {
		if event != watch.Added || !pod.CreationTimestamp.After(o.env.Source.Loaded) {
			return
		}
		for _, reference := range kube.PodReferences(&pod.Spec) {
			if reference.Kind == kube.KindSecret {
				enqueue(bySecret, pod.Namespace+"/"+reference.Name)
			}
		}
	})
	o.objects.Store(objects)
	o.add(c)
	go objects.informer.RunWithContext(ctx)
}

// watchProviders adds a controller that marks each new issuer or store Ready.
func (o *secretOperator) watchProviders(ctx context.Context, providers *customResource) {
	o.providers.add(providers)
	isNew := func(provider *unstructured.Unstructured) bool {
		return kube.ReadyCondition(provider) == nil && !o.env.Source.wasNeglected(provider)
	}
	o.add(o.controllerOf(ctx, providers, isNew, func(ctx context.Context, provider *unstructured.Unstructured) error {
		return providers.setReady(ctx, provider, "")
	}))
	go providers.informer.RunWithContext(ctx)
}

// controllerOf returns a controller that works while the operator runs.
func (o *secretOperator) controllerOf(
	ctx context.Context, resource *customResource,
	needsWork func(*unstructured.Unstructured) bool, work func(context.Context, *unstructured.Unstructured) error,
) *controller[*unstructured.Unstructured] {
	return newController(ctx, controllerSpec[*unstructured.Unstructured]{
		kind:      resource.kind,
		informer:  resource.informer,
		delay:     operatorDelay,
		needsWork: needsWork,
		canWork:   func(*unstructured.Unstructured) bool { return o.isRunning() },
		retryOn:   &o.operators.changed,
		work:      work,
	})
}

// isRunning reports whether the operator runs in the source, and not in the twin.
func (o *secretOperator) isRunning() bool {
	runsForReal := len(o.operators.realWritersOf(o.product.info.Handles[0], "")) > 0
	return !runsForReal && o.installation.isRunning(o.hasLeftTraces)
}

// hasLeftTraces reports whether an operator with no known Deployment is evidently at work.
func (o *secretOperator) hasLeftTraces() bool {
	return o.objects.Load().hasReadyObject() || o.providers.hasReadyObject() ||
		o.operators.controllerOf(o.product.info.Handles[0]) != nil
}

func (o *secretOperator) needsWork(object *unstructured.Unstructured) bool {
	wanted, obstacle := o.plan(object)
	if wanted.name == "" || object.GetDeletionTimestamp() != nil {
		return false
	}
	secret, ready := o.secretOf(object, wanted), kube.ReadyCondition(object)
	if !isReady(object) && o.env.Source.wasNeglected(object) {
		return false
	}
	// A Secret that was copied has the keys that the store has, until it or its object is changed.
	if secret != nil && o.env.Source.isUnchanged(secret) && o.env.Source.isUnchanged(object) {
		return false
	}
	if obstacle != "" {
		return ready == nil || ready.Message != obstacle
	}
	return secret == nil || !isReady(object) || !o.keysFor(object, wanted, secret).Equal(keysOfSecret(secret))
}

// plan returns the Secret that an object asks for, and what keeps the operator from writing it, if anything does.
func (o *secretOperator) plan(object *unstructured.Unstructured) (wanted wantedSecret, obstacle string) {
	provider, missing := o.providers.find(o.product.providerOf(object))
	wanted = o.product.secretOf(object, provider)
	switch {
	case !missing.IsZero():
		return wanted, fmt.Sprintf("%s %q does not exist", missing.Kind, missing.Name)
	case wanted.mustExist && o.secretOf(object, wanted) == nil:
		return wanted, "the creation policy Merge does not create a Secret"
	}
	return wanted, ""
}

// secretOf returns an object's Secret, or nil.
func (o *secretOperator) secretOf(object metav1.Object, wanted wantedSecret) *corev1.Secret {
	secret, _ := o.secrets.Lister().Secrets(object.GetNamespace()).Get(wanted.name)
	return secret
}

func (o *secretOperator) work(ctx context.Context, object *unstructured.Unstructured) error {
	if err := o.keepSecret(ctx, object); err != nil {
		return err
	}
	_, obstacle := o.plan(object)
	return o.objects.Load().setReady(ctx, object, obstacle)
}

// keepSecret brings an object's Secret up to date, unless something keeps the operator from that.
func (o *secretOperator) keepSecret(ctx context.Context, object *unstructured.Unstructured) error {
	wanted, obstacle := o.plan(object)
	if obstacle != "" {
		return nil
	}
	if err := o.writeSecret(ctx, object, wanted); err != nil {
		return err
	}
	assumption := fmt.Sprintf("The operator %s succeeds in making these Secrets, with the keys that are asked of them",
		o.installation.name)
	o.env.Assumed.Note(assumption, object.GetNamespace()+"/"+wanted.name)
	return nil
}
