package drill

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// Namespace is that of a drill's application.
const Namespace = "kubedry-drill"

//go:embed application.yaml
var application string

// ownLabels are on all that belongs to the application.
var ownLabels = labels.Set{"app.kubernetes.io/part-of": "kubedry-drill"}

// health is how the application should be, as the checks of a fault with no steps. They test
// behaviour, so any fix passes, and taking away the victim, its budget or its autoscaler does not.
var health = fault.Fault{
	Name: "application",
	Find: []fault.Finder{
		{Resources: []string{"deployments"}, Drill: "app=web"},
		{As: "checkout", Resources: []string{"deployments"}, Drill: "app=checkout", Optional: true},
		{As: "service", Resources: []string{"services"}, Drill: "app=web"},
		{As: "binding", Resources: []string{"rolebindings"}, Drill: "app=web"},
		{As: "nodes", Resources: []string{"nodes"}, All: true},
	},
	Checks: []fault.Check{
		{Test: "ready"}, {Test: "ready", Object: "checkout"}, {Test: "serves", Object: "service"}, {Test: "permitted", Object: "binding"},
		{Test: "evictable"}, {Test: "scales"}, {Test: "ready", Object: "nodes"},
	},
}

// How long the application gets to come up, and its namespaces to go.
const startPatience, removalPatience = 3 * time.Minute, 2 * time.Minute

// manifests leaves out what needs DNS if there is none. Only in a lab is the outside sure to answer.
func (s *session) manifests(ctx context.Context) ([]*unstructured.Unstructured, error) {
	rates := ""
	if s.Lab != "" {
		rates = "http://rates.example.com"
	}
	file, err := manifest.Decode("the drill's application", []byte(strings.NewReplacer("$IMAGE", strconv.Quote(s.Image), "$RATES", rates).Replace(application)))
	if err != nil {
		return nil, err
	}
	services, err := s.client.CoreV1().Services(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil || slices.ContainsFunc(services.Items, func(service corev1.Service) bool { return kube.IsClusterDNS(&service) }) {
		return file.Objects, err
	}
	return slices.DeleteFunc(file.Objects, func(o *unstructured.Unstructured) bool { return o.GetLabels()["app"] == "checkout" }), nil
}

// install makes the application as it should be, whatever there is of it. It refuses a namespace that is someone else's.
func (s *session) install(ctx context.Context) error {
	objects, err := s.manifests(ctx)
	for _, o := range objects {
		if o.GetKind() == "Namespace" {
			err = cmp.Or(err, s.claim(ctx, o.GetName()))
		}
		if err != nil {
			break
		}
		err = s.cluster.Apply(ctx, o)
	}
	if err != nil {
		return fmt.Errorf("installing the drill's application: %w", err)
	}
	return nil
}

func (s *session) claim(ctx context.Context, name string) (taken error) {
	err := s.cluster.Retry(ctx, removalPatience, func() error {
		switch old, err := s.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil:
			taken = err
		case !ownLabels.AsSelector().Matches(labels.Set(old.Labels)):
			taken = fmt.Errorf("the namespace %s exists, and is not a drill's", name)
		case old.DeletionTimestamp != nil:
			return fmt.Errorf("the namespace %s is still being deleted", name)
		}
		return nil
	})
	return cmp.Or(taken, err)
}

// awaitApplication returns when its workloads are up, and keeps those of its other checks that the cluster passes.
func (s *session) awaitApplication(ctx context.Context) (err error) {
	if s.Application, err = s.cluster.Find(ctx, health, fault.Selection{}, nil); err != nil {
		return err
	}
	if err := s.cluster.Retry(ctx, startPatience, func() error { return s.cluster.Check(ctx, s.Application, health.Checks[:2]).Err() }); err != nil {
		return fmt.Errorf("the drill's application does not come up, with the image %s: %w", s.Image, err)
	}
	s.cluster.DropFailingChecks(ctx, s.Application, health.Recovery())
	return ctx.Err()
}

// tidy removes the dead pods that a storm or an eviction has left.
func (s *session) tidy(ctx context.Context) error {
	return s.client.CoreV1().Pods(Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "status.phase=Failed"})
}

// uninstall takes the application off a real cluster.
func (s *session) uninstall(ctx context.Context) error {
	namespaces := s.client.CoreV1().Namespaces()
	return s.cluster.Retry(ctx, removalPatience, func() error {
		own, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: ownLabels.String()})
		if err != nil {
			return err
		}
		for _, namespace := range own.Items {
			if namespace.DeletionTimestamp == nil {
				err = cmp.Or(err, namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{}))
			}
		}
		if len(own.Items) > 0 {
			err = cmp.Or(err, fmt.Errorf("the namespace %s is still being deleted", own.Items[0].Name))
		}
		return err
	})
}
