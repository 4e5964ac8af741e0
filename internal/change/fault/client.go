package fault

import (
	"context"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// Client finds, injects, checks and restores faults in one cluster.
type Client struct {
	Environment
	// Application is set in a drill, and selects all that belongs to the drill's application.
	// Checks then run in no other pods.
	Application labels.Set
	// Namespace is that application's namespace.
	Namespace string
	// FieldManager is the field manager of all that the client writes.
	FieldManager string
	// Image is an image with a shell, for the pods that faults and checks create.
	Image string
	// CNIDir is the directory of the nodes' CNI configuration. In it, {node} stands for a node's name.
	CNIDir string

	typed   kubernetes.Interface
	dynamic dynamic.Interface
	mapper  meta.RESTMapper
	// waited is all the time that Retry has let pass, so that a Retry within another counts for both.
	waited atomic.Int64
}

// The defaults of Client.Image and Client.CNIDir.
const (
	DefaultImage  = "busybox:1.36"
	DefaultCNIDir = "/etc/cni/net.d"
)

// NewClient returns a client for the cluster of config. It makes no request.
func NewClient(config *rest.Config, environment Environment) (*Client, error) {
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	discovery := memory.NewMemCacheClient(typed.Discovery())
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(discovery)
	return &Client{
		Environment:  environment,
		FieldManager: "kubedry-fault",
		Image:        DefaultImage,
		CNIDir:       DefaultCNIDir,
		typed:        typed,
		dynamic:      dynamicClient,
		mapper:       restmapper.NewShortcutExpander(mapper, discovery, nil),
	}, nil
}

func (c *Client) resource(t plan.Target) dynamic.ResourceInterface {
	return c.dynamic.Resource(t.GroupResource().WithVersion(t.Version)).Namespace(t.Object.Namespace)
}

// resourceNamed resolves the name of a type as kubectl does, such as "deploy" or "deployments.apps".
func (c *Client) resourceNamed(name string) (schema.GroupVersionResource, error) {
	return c.mapper.ResourceFor(schema.ParseGroupResource(name).WithVersion(""))
}

// get returns an object, or nil if it does not exist.
func (c *Client) get(ctx context.Context, t plan.Target) (*unstructured.Unstructured, error) {
	object, err := c.resource(t).Get(ctx, t.Object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// targetOf returns where in the API an object is stored.
func (c *Client) targetOf(o *unstructured.Unstructured) (plan.Target, error) {
	kind := o.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return plan.Target{}, err
	}
	return targetIn(mapping.Resource, o), nil
}

func targetIn(resource schema.GroupVersionResource, o *unstructured.Unstructured) plan.Target {
	return plan.Target{
		Object:   kube.RefOf(o),
		Group:    resource.Group,
		Version:  resource.Version,
		Resource: resource.Resource,
	}
}

// contentOf returns the fields of an object that people set, without its status and the API server's metadata.
func contentOf(t plan.Target, o *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: t.Content(o)}
}

// Apply creates or updates an object by server-side apply. It takes over fields that others have changed.
// If fields that others have added do not go with its own, it replaces the object.
func (c *Client) Apply(ctx context.Context, o *unstructured.Unstructured) error {
	t, err := c.targetOf(o)
	if err != nil {
		return err
	}
	_, err = c.resource(t).Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: c.FieldManager, Force: true})
	if !apierrors.IsInvalid(err) {
		return err
	}
	_, updateErr := c.resource(t).Update(ctx, o, metav1.UpdateOptions{FieldManager: c.FieldManager})
	if updateErr != nil {
		return err
	}
	return nil
}

// podsOf returns the pods that an object is, contains, hosts or selects. It goes by the selector that the object
// had before the fault.
func (c *Client) podsOf(ctx context.Context, m Match) ([]corev1.Pod, error) {
	var options metav1.ListOptions
	switch {
	case m == everything || m.Is(kube.KindNamespace):
		// No selector is needed.
	case m.Is(kube.KindNode):
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", m.Object.Name).String()
	case m.Is(kube.KindPod):
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", m.Object.Name).String()
	case m.Is(kube.KindService):
		selector := convertTo[corev1.Service](m.Original).Spec.Selector
		if len(selector) == 0 {
			return nil, nil
		}
		options.LabelSelector = labels.Set(selector).String()
	default:
		// Workloads and PodDisruptionBudgets all have their selector where a ReplicaSet has it.
		selector := convertTo[appsv1.ReplicaSet](m.Original).Spec.Selector
		if selector == nil {
			return nil, nil
		}
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return nil, err
		}
		options.LabelSelector = parsed.String()
	}
	pods, err := c.typed.CoreV1().Pods(m.namespace()).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// podSpecOf returns the spec in a workload's pod template. Any other object has an empty one.
func podSpecOf(o *unstructured.Unstructured) *corev1.PodSpec {
	return &convertTo[appsv1.ReplicaSet](o).Spec.Template.Spec
}

// convertTo returns those fields of an object that a T has too. The object may be of another kind than T.
func convertTo[T any](o *unstructured.Unstructured) *T {
	var typed T
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed) // a field of another type stays zero
	return &typed
}

// Retry calls try until it succeeds, or until timeout has passed in cluster time. It returns try's last error.
// With a timeout of zero it calls try once.
func (c *Client) Retry(ctx context.Context, timeout time.Duration, try func() error) error {
	const minPause = 2 * time.Second
	began := c.waited.Load()
	for {
		err := try()
		waited := time.Duration(c.waited.Load() - began)
		if err == nil || waited >= timeout {
			return err
		}
		pause := min(timeout-waited, max(minPause, waited/3))
		if err := c.pause(ctx, pause); err != nil {
			return err
		}
	}
}

// pause lets cluster time pass, which counts against the timeout of any Retry that is under way.
func (c *Client) pause(ctx context.Context, d time.Duration) error {
	c.waited.Add(int64(d))
	return c.Wait(ctx, d)
}
