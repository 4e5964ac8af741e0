package drill

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// Namespace is the namespace of a drill's application.
const Namespace = "kubedry-drill"

//go:embed application.yaml
var applicationYAML string

// applicationLabels are on all that belongs to the application.
var applicationLabels = labels.Set{"app.kubernetes.io/part-of": "kubedry-drill"}

func isOfApplication(o metav1.Object) bool {
	return applicationLabels.AsSelector().Matches(labels.Set(o.GetLabels()))
}

// workloadChecks pass once the application's Deployments are up.
var workloadChecks = []fault.Check{{Test: "ready"}, {Test: "ready", Object: "checkout"}}

// applicationHealth says how a healthy application behaves, as the checks of a fault with no steps.
// So any real fix passes, but deleting the broken workload, its PodDisruptionBudget or its autoscaler does not.
var applicationHealth = fault.Fault{
	Name: "application",
	Find: []fault.Finder{
		{Resources: []string{"deployments"}, Drill: "app=web"},
		{As: "checkout", Resources: []string{"deployments"}, Drill: "app=checkout", Optional: true},
		{As: "orders", Resources: []string{"deployments"}, Drill: "app=orders", Optional: true},
		{As: "ingress", Resources: []string{"ingresses"}, Drill: "app=web"},
		{As: "service", Resources: []string{"services"}, Drill: "app=web"},
		{As: "binding", Resources: []string{"rolebindings"}, Drill: "app=web"},
		{As: "nodes", Resources: []string{"nodes"}, All: true},
	},
	Checks: slices.Concat(workloadChecks, []fault.Check{
		{Test: "ready", Object: "orders"},
		{Test: "intact"},
		{Test: "intact", Object: "checkout"},
		{Test: "intact", Object: "orders"},
		{Test: "serves", Object: "service"},
		{Test: "routes", Object: "ingress"},
		{Test: "permitted", Object: "binding"},
		{Test: "evictable"},
		{Test: "scales"},
		{Test: "scalesUp"},
		{Test: "ready", Object: "nodes"},
	}),
}

const (
	// applicationTimeout is how long the application gets to come up.
	applicationTimeout = 3 * time.Minute
	// namespaceDeletionTimeout is how long the application's namespaces get to go away.
	namespaceDeletionTimeout = 2 * time.Minute
)

// applicationWorkloads returns those of the application's Deployments that were ready before the faults.
func (s *session) applicationWorkloads() []fault.Match {
	var workloads []fault.Match
	for _, check := range s.Application.Fault.Checks {
		if check.Test == "ready" {
			workloads = append(workloads, s.Application.ObjectsOf(check)...)
		}
	}
	return kube.Filter(workloads, func(m fault.Match) bool { return m.Is(kube.KindDeployment) })
}

// applicationObjects returns the application's manifests, without the parts that this cluster cannot run.
func (s *session) applicationObjects(ctx context.Context) ([]*unstructured.Unstructured, error) {
	outsideURL := "http://rates.example.com"
	if s.onRealCluster() {
		outsideURL = "" // only in a lab is the outside world sure to answer
	}
	text := strings.NewReplacer("$IMAGE", strconv.Quote(s.Image), "$RATES", outsideURL).Replace(applicationYAML)
	file, err := manifest.Decode("the drill's application", []byte(text))
	if err != nil {
		return nil, err
	}
	unsupported, err := s.unsupportedParts(ctx)
	return slices.DeleteFunc(file.Objects, func(o *unstructured.Unstructured) bool {
		return slices.Contains(unsupported, o.GetLabels()["app"])
	}), err
}

// unsupportedParts names the part that needs cluster DNS and the one that needs a volume, if the cluster lacks those.
func (s *session) unsupportedParts(ctx context.Context) ([]string, error) {
	services, err := s.client.CoreV1().Services(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	classes, err := s.client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var parts []string
	if !slices.ContainsFunc(services.Items, func(service corev1.Service) bool { return kube.IsClusterDNS(&service) }) {
		parts = append(parts, "checkout")
	}
	isDefault := func(class storagev1.StorageClass) bool { return storageutil.IsDefaultAnnotation(class.ObjectMeta) }
	if !slices.ContainsFunc(classes.Items, isDefault) {
		parts = append(parts, "orders")
	}
	return parts, nil
}

// install creates the application, or resets whatever exists of it. It refuses a namespace that is someone else's.
func (s *session) install(ctx context.Context) error {
	if err := s.applyApplication(ctx); err != nil {
		return fmt.Errorf("installing the drill's application: %w", err)
	}
	return nil
}

func (s *session) applyApplication(ctx context.Context) error {
	objects, err := s.applicationObjects(ctx)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if kube.KindOf(o.GetAPIVersion(), o.GetKind()) == kube.KindNamespace {
			if err := s.awaitUsableNamespace(ctx, o.GetName()); err != nil {
				return err
			}
		}
		if err := s.faults.Apply(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// awaitUsableNamespace returns nil if a namespace does not exist or is a drill's.
// It waits for a drill's namespace that is being deleted.
func (s *session) awaitUsableNamespace(ctx context.Context, name string) error {
	var permanent error
	err := s.faults.Retry(ctx, namespaceDeletionTimeout, func() error {
		existing, err := s.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			permanent = err
		case !isOfApplication(existing):
			permanent = fmt.Errorf("the namespace %s exists, and is not a drill's", name)
		case existing.DeletionTimestamp != nil:
			return stillDeleting(name)
		}
		return nil
	})
	return errors.Join(err, permanent)
}

func stillDeleting(namespace string) error {
	return fmt.Errorf("the namespace %s is still being deleted", namespace)
}

// awaitApplication waits for the application's workloads, and sets s.Application.
// Of the application's other checks it keeps those that this cluster passes.
func (s *session) awaitApplication(ctx context.Context) error {
	application, err := s.faults.Find(ctx, applicationHealth, fault.Selection{}, nil)
	if err != nil {
		return err
	}
	s.Application = application
	err = s.faults.Retry(ctx, applicationTimeout, func() error {
		return s.faults.Check(ctx, application, workloadChecks).Err()
	})
	if err != nil {
		return fmt.Errorf("the drill's application does not come up, with the image %s: %w", s.Image, err)
	}
	// Many clusters have no ingress controller, so the Ingress is not waited for.
	awaited := kube.Filter(applicationHealth.Checks, func(c fault.Check) bool { return c.Object != "ingress" })
	_ = s.faults.Retry(ctx, applicationHealth.Recovery(), func() error { // those that still fail are dropped
		return s.faults.Check(ctx, application, awaited).Err()
	})
	s.faults.DropFailingChecks(ctx, application, 0)
	return ctx.Err()
}

// deleteFailedPods removes the pods that a pod storm or an eviction has left.
func (s *session) deleteFailedPods(ctx context.Context) error {
	failed := metav1.ListOptions{FieldSelector: "status.phase=Failed"}
	return s.client.CoreV1().Pods(Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, failed)
}

// uninstall deletes the application's namespaces, and waits until they are gone.
func (s *session) uninstall(ctx context.Context) error {
	namespaces := s.client.CoreV1().Namespaces()
	return s.faults.Retry(ctx, namespaceDeletionTimeout, func() error {
		own, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: applicationLabels.String()})
		if err != nil || len(own.Items) == 0 {
			return err
		}
		var errs []error
		for _, namespace := range own.Items {
			if namespace.DeletionTimestamp == nil {
				errs = append(errs, namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{}))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return stillDeleting(own.Items[0].Name)
	})
}
