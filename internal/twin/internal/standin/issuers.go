package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apiextensionsinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// issuer is an operator that keeps a Secret for each of its objects.
type issuer struct {
	name     string
	resource schema.GroupResource
	// secret returns the Secret that an object stands for, and whether that has more keys than it names.
	secret func(*unstructured.Unstructured) (secret *corev1.Secret, open bool)
}

var issuers = []issuer{
	{"cert-manager", standins.CertManager.Handles[0], certificateSecret},
	{"external-secrets", standins.ExternalSecrets.Handles[0], externalSecret},
}

// specOf decodes an object's spec. What does not fit is left zero.
func specOf[Spec any](object *unstructured.Unstructured) (spec Spec) {
	fields, _, _ := unstructured.NestedMap(object.Object, "spec")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	return spec
}

func withKeys(name string, kind corev1.SecretType, keys ...string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: kind, Data: map[string][]byte{}}
	for _, key := range keys {
		secret.Data[key] = snapshot.Placeholder(key)
	}
	return secret
}

func certificateSecret(certificate *unstructured.Unstructured) (*corev1.Secret, bool) {
	spec := specOf[struct {
		SecretName string `json:"secretName"`
	}](certificate)
	return withKeys(spec.SecretName, corev1.SecretTypeTLS, corev1.TLSCertKey, corev1.TLSPrivateKeyKey, corev1.ServiceAccountRootCAKey), false
}

func externalSecret(external *unstructured.Unstructured) (*corev1.Secret, bool) {
	spec := specOf[struct {
		Target struct {
			Name           string `json:"name"`
			CreationPolicy string `json:"creationPolicy"`
			Template       struct {
				Type corev1.SecretType `json:"type"`
				Data map[string]string `json:"data"`
				From []struct{}        `json:"templateFrom"`
			} `json:"template"`
		} `json:"target"`
		Data []struct {
			SecretKey string `json:"secretKey"`
		} `json:"data"`
		From []struct{} `json:"dataFrom"`
	}](external)
	keys := slices.Collect(maps.Keys(spec.Target.Template.Data))
	for _, entry := range spec.Data {
		keys = append(keys, entry.SecretKey)
	}
	if spec.Target.CreationPolicy == "None" {
		return withKeys("", ""), false
	}
	secret := withKeys(cmp.Or(spec.Target.Name, external.GetName()), spec.Target.Template.Type, keys...)
	if cmp.Or(spec.Target.CreationPolicy, "Owner") == "Owner" {
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(external, external.GroupVersionKind())}
	}
	return secret, len(spec.From)+len(spec.Target.Template.From) > 0
}

// startIssuers runs each issuer from the time that its kind is defined.
func startIssuers(ctx context.Context, c Cluster) error {
	client, err := apiextensionsclient.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	crds := apiextensionsinformers.NewSharedInformerFactory(client, 0).Apiextensions().V1().CustomResourceDefinitions()
	go crds.Informer().RunWithContext(ctx)
	for _, i := range issuers {
		work := &issuing{Cluster: c, issuer: i, permissions: rbac.NewPermissions(c.Informers)}
		if work.controller, err = c.product(i.name); err != nil {
			return err
		}
		if err := react(ctx, 0, func(ctx context.Context) error {
			crd, err := crds.Lister().Get(i.resource.String())
			if err != nil || work.objects != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				return nil
			}
			return work.start(ctx, crd)
		}, crds.Informer()); err != nil {
			return err
		}
	}
	return nil
}

type issuing struct {
	Cluster
	issuer
	controller  *product
	permissions rbac.Permissions
	client      dynamic.NamespaceableResourceInterface
	objects     cache.Store
}

func (i *issuing) start(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	stored, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return err
	}
	client, resource := dynamic.NewForConfigOrDie(i.Config), i.resource.WithVersion(stored)
	informer := dynamicinformer.NewDynamicSharedInformerFactory(client, 0).ForResource(resource).Informer()
	go informer.RunWithContext(ctx)
	i.client, i.objects = client.Resource(resource), informer.GetStore()
	core := i.Informers.Core().V1()
	return react(ctx, operatorDelay, i.reconcile, informer, core.Secrets().Informer(), core.Pods().Informer())
}

func isReady(object *unstructured.Unstructured) bool {
	var status struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	fields, _, _ := unstructured.NestedMap(object.Object, "status")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	return meta.IsStatusConditionTrue(status.Conditions, "Ready")
}

func (i *issuing) reconcile(ctx context.Context) (err error) {
	var objects []*unstructured.Unstructured
	for _, item := range i.objects.List() {
		objects = append(objects, item.(*unstructured.Unstructured))
	}
	pods, _ := i.Informers.Core().V1().Pods().Lister().List(labels.Everything())
	if !i.controller.works(func() bool {
		return slices.ContainsFunc(objects, isReady) || i.permissions.Among(pods).Find(i.resource, "", "watch", "update") != nil
	}) {
		return nil
	}
	for _, object := range objects {
		if object.GetDeletionTimestamp() == nil && (isReady(object) || !i.neglected(object)) {
			err = errors.Join(err, i.issue(ctx, object, pods))
		}
	}
	return err
}

// issue makes the Secret of object, or adds the keys that it lacks.
func (i *issuing) issue(ctx context.Context, object *unstructured.Unstructured, pods []*corev1.Pod) error {
	wanted, open := i.secret(object)
	if wanted.Name == "" {
		return nil
	}
	namespace := object.GetNamespace()
	held, err := i.Informers.Core().V1().Secrets().Lister().Secrets(namespace).Get(wanted.Name)
	// A Secret that was copied has the keys that the store has, until its object is changed.
	if open && (err != nil || !i.untouched(held) || !i.untouched(object)) {
		maps.Copy(wanted.Data, withKeys("", "", keysRead(pods, namespace, wanted.Name)...).Data)
	}
	client := i.Client.CoreV1().Secrets(namespace)
	switch {
	case err != nil:
		_, err = client.Create(ctx, wanted, metav1.CreateOptions{})
	case i.untouched(held) && i.untouched(object):
		return nil
	case !sets.KeySet(held.Data).IsSuperset(sets.KeySet(wanted.Data)):
		maps.Copy(wanted.Data, held.Data)
		held = held.DeepCopy()
		held.Data = wanted.Data
		_, err = client.Update(ctx, held, metav1.UpdateOptions{})
	case isReady(object):
		return nil
	}
	if err != nil {
		return err
	}
	i.Assumed.Note("The operator "+i.name+" succeeds in making these Secrets, with the keys that are asked of them", namespace+"/"+wanted.Name)
	ready := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","reason":"Ready","message":"","lastTransitionTime":%q}]}}`, time.Now().Format(time.RFC3339))
	_, err = i.client.Namespace(namespace).Patch(ctx, object.GetName(), types.MergePatchType, ready, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) { // it is gone, or its kind has no status
		return nil
	}
	return err
}

func keysRead(pods []*corev1.Pod, namespace, secret string) []string {
	var keys []string
	for _, pod := range pods {
		if pod.Namespace != namespace {
			continue
		}
		for _, ref := range kube.PodReferences(&pod.Spec) {
			if ref.Kind == kube.KindSecret && ref.Name == secret && ref.Key != "" {
				keys = append(keys, ref.Key)
			}
		}
	}
	return keys
}
