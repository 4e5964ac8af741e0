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
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// Cluster is one that faults are put into.
type Client struct {
	Environment
	// Application, in a drill, selects all that belongs to its application. Checks then use no other pods.
	Application labels.Set
	// Image is one with a shell, and CNIDir the nodes' directory of CNI configuration, in which {node} is a node's name.
	Image, CNIDir string

	client  kubernetes.Interface
	dynamic dynamic.Interface
	mapper  meta.RESTMapper
	// waited is all the time that Until has let pass, so that the waits within a try count too.
	waited atomic.Int64
}

// The defaults of a Cluster.
const (
	DefaultImage  = "busybox:1.36"
	DefaultCNIDir = "/etc/cni/net.d"
)

// manager is the field manager of all that a fault writes.
const manager = "kubedry-fault"

// NewCluster makes no request.
func NewClient(config *rest.Config, reach Environment) (*Client, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds := memory.NewMemCacheClient(client.Discovery())
	c := &Client{Environment: reach, Image: DefaultImage, CNIDir: DefaultCNIDir, client: client, mapper: restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(kinds), kinds, nil)}
	c.dynamic, err = dynamic.NewForConfig(config)
	return c, err
}

func (c *Client) resource(t plan.Target) dynamic.ResourceInterface {
	return c.dynamic.Resource(t.GroupResource().WithVersion(t.Version)).Namespace(t.Object.Namespace)
}

// get returns nil if there is no such object.
func (c *Client) get(ctx context.Context, t plan.Target) (*unstructured.Unstructured, error) {
	object, err := c.resource(t).Get(ctx, t.Object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// targetOf says where an object lives.
func (c *Client) targetOf(o *unstructured.Unstructured) (plan.Target, error) {
	kind := o.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return plan.Target{}, err
	}
	return plan.Target{Object: kube.Kind(kind.GroupKind()).Of(o), Group: kind.Group, Version: kind.Version, Resource: mapping.Resource.Resource}, nil
}

// Apply makes an object what it says, whoever has changed it.
func (c *Client) Apply(ctx context.Context, o *unstructured.Unstructured) error {
	t, err := c.targetOf(o)
	if err == nil {
		_, err = c.resource(t).Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: manager, Force: true})
	}
	return err
}

// podsOf returns the pods that an object is, holds, hosts or selects. The zero object has them all.
func (c *Client) podsOf(ctx context.Context, o Match) ([]corev1.Pod, error) {
	var options metav1.ListOptions
	switch {
	case o.Original == nil, o.Is(kube.KindNamespace):
	case o.Is(kube.KindNode):
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", o.Object.Name).String()
	case o.Is(kube.KindPod):
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", o.Object.Name).String()
	case o.Is(kube.KindService):
		selector := as[corev1.Service](o.Original).Spec.Selector
		if len(selector) == 0 {
			return nil, nil
		}
		options.LabelSelector = labels.Set(selector).String()
	default: // workloads and budgets keep their selector in one place
		selector := as[appsv1.ReplicaSet](o.Original).Spec.Selector
		if selector == nil {
			return nil, nil
		}
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return nil, err
		}
		options.LabelSelector = parsed.String()
	}
	pods, err := c.client.CoreV1().Pods(o.namespace()).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// as returns the fields of o that a T has too.
func as[T any](o *unstructured.Unstructured) *T {
	var typed T
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed) // a field of another type stays zero
	return &typed
}

// Until tries something until it succeeds or that much cluster time has been waited, and returns its last error.
func (c *Client) Retry(ctx context.Context, patience time.Duration, try func() error) error {
	for began := c.waited.Load(); ; {
		err := try()
		waited := time.Duration(c.waited.Load() - began)
		if err == nil || waited >= patience {
			return err
		}
		pause := min(patience-waited, max(2*time.Second, waited/3))
		if err := c.Wait(ctx, pause); err != nil {
			return err
		}
		c.waited.Add(int64(pause))
	}
}
