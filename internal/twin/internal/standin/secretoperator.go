package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// wantedSecret is the Secret that a custom resource asks for, in its own namespace.
type wantedSecret struct {
	// name is empty if the custom resource asks for no Secret.
	name       string
	secretType corev1.SecretType
	keys       []string
	// hasUnknownKeys is set if the Secret gets further keys from an outside store.
	// The store is then taken to have every key that a pod reads.
	hasUnknownKeys bool
	// isOwned is set if the Secret is deleted together with the custom resource.
	isOwned bool
}

// secretOperator stands in for an operator that keeps a Secret for each object of one custom resource.
// It creates the Secret with placeholders for values, and marks the object Ready.
type secretOperator struct {
	env          Env
	operators    *operators
	installation *installation
	secrets      coreinformers.SecretInformer
	pods         coreinformers.PodInformer
	secretOf     func(*unstructured.Unstructured) wantedSecret
	resource     schema.GroupVersionResource
	objects      cache.SharedIndexInformer
}

// bySecret is the index of custom resources by the namespace and name of their Secret.
const bySecret = "secret"

// newSecretOperator returns a stand-in that works from the time that the resource which info handles is defined.
// The name in info must be that of the real operator's Deployment.
func newSecretOperator(
	ctx context.Context, env Env, operators *operators, crds cache.SharedIndexInformer,
	info standins.Info, secretOf func(*unstructured.Unstructured) wantedSecret,
) StandIn {
	core := env.Informers.Core().V1()
	o := &secretOperator{
		env:          env,
		operators:    operators,
		installation: newInstallation(env.Informers, info.Name),
		secrets:      core.Secrets(),
		pods:         core.Pods(),
		secretOf:     secretOf,
	}
	o.secrets.Informer() // the factory starts only the informers that it has been asked for
	group := newControllerGroup(info)
	whenDefined(crds, info.Handles[0], func(kind kube.Kind, resource schema.GroupVersionResource) {
		group.add(o.watch(ctx, kind, resource))
	})
	return group
}

// watch returns the controller of the custom resource. An object is looked at when it changes,
// when its Secret changes, and when a new pod reads its Secret.
func (o *secretOperator) watch(
	ctx context.Context, kind kube.Kind, resource schema.GroupVersionResource,
) anyController {
	indexers := cache.Indexers{bySecret: func(item any) ([]string, error) {
		object := item.(*unstructured.Unstructured)
		return []string{cache.NewObjectName(object.GetNamespace(), o.secretOf(object).name).String()}, nil
	}}
	o.resource = resource
	o.objects = dynamicinformer.NewFilteredDynamicInformer(
		o.env.Clients.Dynamic, resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
	c := newController(ctx, controllerSpec[*unstructured.Unstructured]{
		kind:      kind,
		informer:  o.objects,
		delay:     operatorDelay,
		needsWork: o.needsWork,
		canWork:   func(*unstructured.Unstructured) bool { return o.installation.isRunning(o.hasLeftTraces) },
		retryOn:   &o.operators.changed,
		work:      o.work,
	})
	o.operators.changed.fireOn(o.objects) // an object that becomes Ready is a trace of the operator

	enqueueOwners := func(namespace, secret string) {
		keys, _ := o.objects.GetIndexer().IndexKeys(bySecret, cache.NewObjectName(namespace, secret).String())
		for _, key := range keys {
			c.enqueue(key)
		}
	}
	onEvent(o.secrets.Informer(), func(secret *corev1.Secret, _ watch.EventType) {
		enqueueOwners(secret.Namespace, secret.Name)
	})
	onEvent(o.pods.Informer(), func(pod *corev1.Pod, event watch.EventType) {
		if event != watch.Added {
			return
		}
		for _, reference := range secretKeyReferences(pod) {
			enqueueOwners(pod.Namespace, reference.Name)
		}
	})
	go o.objects.RunWithContext(ctx)
	return c
}

// hasLeftTraces reports whether an operator with no known Deployment is evidently at work.
func (o *secretOperator) hasLeftTraces() bool {
	for _, item := range o.objects.GetStore().List() {
		if isReady(item.(*unstructured.Unstructured)) {
			return true
		}
	}
	return o.operators.controllerOf(o.resource.GroupResource()) != nil
}

func (o *secretOperator) needsWork(object *unstructured.Unstructured) bool {
	wanted := o.secretOf(object)
	if wanted.name == "" || object.GetDeletionTimestamp() != nil {
		return false
	}
	ready := isReady(object)
	if !ready && o.env.Source.wasNeglected(object) {
		return false
	}
	secret, err := o.secrets.Lister().Secrets(object.GetNamespace()).Get(wanted.name)
	if err != nil {
		return true
	}
	// A Secret that was copied has the keys that the store has, until it or its object is changed.
	if o.env.Source.isUnchanged(secret) && o.env.Source.isUnchanged(object) {
		return false
	}
	return !ready || len(o.missingKeys(secret, wanted)) > 0
}

// missingKeys returns the keys that secret should have and lacks.
func (o *secretOperator) missingKeys(secret *corev1.Secret, wanted wantedSecret) []string {
	keys := wanted.keys
	if wanted.hasUnknownKeys {
		keys = slices.Concat(keys, o.keysThatPodsRead(secret))
	}
	return kube.Filter(keys, func(key string) bool {
		_, present := secret.Data[key]
		return !present
	})
}

func (o *secretOperator) keysThatPodsRead(secret *corev1.Secret) []string {
	pods, _ := o.pods.Lister().Pods(secret.Namespace).List(labels.Everything()) // a lister never fails
	var keys []string
	for _, pod := range pods {
		for _, reference := range secretKeyReferences(pod) {
			if reference.Name == secret.Name {
				keys = append(keys, reference.Key)
			}
		}
	}
	return keys
}

// secretKeyReferences returns the references of pod that name one key of a Secret.
func secretKeyReferences(pod *corev1.Pod) []kube.PodReference {
	return kube.Filter(kube.PodReferences(&pod.Spec), func(reference kube.PodReference) bool {
		return reference.Kind == kube.KindSecret && reference.Key != ""
	})
}

func (o *secretOperator) work(ctx context.Context, object *unstructured.Unstructured) error {
	wanted := o.secretOf(object)
	if err := o.writeSecret(ctx, object, wanted); err != nil {
		return err
	}
	assumption := fmt.Sprintf("The operator %s succeeds in making these Secrets, with the keys that are asked of them",
		o.installation.name)
	o.env.Assumed.Note(assumption, object.GetNamespace()+"/"+wanted.name)
	return o.markReady(ctx, object)
}

// writeSecret creates the Secret of object, or adds the keys that the Secret lacks.
func (o *secretOperator) writeSecret(
	ctx context.Context, object *unstructured.Unstructured, wanted wantedSecret,
) error {
	namespace := object.GetNamespace()
	client := o.env.Clients.Kube.CoreV1().Secrets(namespace)
	secret, err := o.secrets.Lister().Secrets(namespace).Get(wanted.name)
	if err != nil {
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: wanted.name},
			Type:       wanted.secretType,
		}
		if wanted.isOwned {
			owner := metav1.NewControllerRef(object, object.GroupVersionKind())
			secret.OwnerReferences = []metav1.OwnerReference{*owner}
		}
		_, err = client.Create(ctx, withPlaceholders(secret, o.missingKeys(secret, wanted)), metav1.CreateOptions{})
		return err
	}
	if missing := o.missingKeys(secret, wanted); len(missing) > 0 {
		_, err = client.Update(ctx, withPlaceholders(secret, missing), metav1.UpdateOptions{})
	}
	return err
}

// withPlaceholders returns a copy of secret in which each of keys has a placeholder for its value.
func withPlaceholders(secret *corev1.Secret, keys []string) *corev1.Secret {
	secret = secret.DeepCopy()
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for _, key := range keys {
		secret.Data[key] = snapshot.Placeholder(key)
	}
	return secret
}

// conditionsStatus is the status of a custom resource that has the usual conditions.
type conditionsStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

func isReady(object *unstructured.Unstructured) bool {
	return meta.IsStatusConditionTrue(decodeField[conditionsStatus](object, "status").Conditions, "Ready")
}

func (o *secretOperator) markReady(ctx context.Context, object *unstructured.Unstructured) error {
	ready := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready", LastTransitionTime: metav1.Now(),
	}
	patch, err := json.Marshal(map[string]conditionsStatus{"status": {Conditions: []metav1.Condition{ready}}})
	if err != nil {
		return err
	}
	client := o.env.Clients.Dynamic.Resource(o.resource).Namespace(object.GetNamespace())
	_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) { // the object is gone, or its kind has no status subresource
		return nil
	}
	return err
}
