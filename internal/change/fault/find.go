package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Found is an object that has a role in a fault, as it was before that.
type Match struct {
	plan.Target
	Original *unstructured.Unstructured `json:"was"`
}

// namespace is the one that the object is, or is in.
func (o Match) namespace() string {
	if o.Is(kube.KindNamespace) {
		return o.Object.Name
	}
	return o.Object.Namespace
}

// Aim is what a user says about a fault's place.
type Selection struct {
	// Target is NAME or TYPE/NAME, or the value of the label that the fault goes by. It may be empty.
	Target string
	// Namespace is the one that was given, if any. Of several objects with one name, that in Default is meant.
	Namespace, DefaultNamespace string
}

// Injection is a fault with its objects, and with all that it takes to undo it. Its JSON form is part of a drill's state.
type Injection struct {
	Fault   Fault    `json:"fault"`
	Scope   Scope    `json:"scope"`
	Backups []Backup `json:"backups,omitempty"`
}

// Aim finds a fault's objects, and changes nothing. Where there is a choice a drill throws dice, and otherwise the user must make it.
func (c *Client) Find(ctx context.Context, f Fault, aim Selection, dice *rand.Rand) (*Injection, error) {
	in := &Injection{Fault: f, Scope: Scope{Roles: map[string][]Match{}, Image: c.Image, CNIDir: c.CNIDir}}
	for _, finder := range f.Find {
		finder, err := render(in.Scope, finder)
		var found []Match
		if err == nil {
			found, err = c.find(ctx, in.Scope, finder)
		}
		if err == nil {
			found, err = c.inApplication(ctx, found, finder)
		}
		if err == nil && finder.role() == targetRole {
			found, err = c.narrow(found, finder, aim)
		}
		if err == nil {
			found, err = choose(found, finder, dice)
		}
		if err != nil && (!finder.Optional || !errors.Is(err, errNone)) {
			return nil, fmt.Errorf("the fault %s cannot be aimed: %w", f.Name, err)
		}
		in.Scope.Roles[finder.role()] = found
	}
	return in, nil
}

// Targets returns the objects that the fault is aimed at.
func (in *Injection) Targets() []Match { return in.Scope.Roles[targetRole] }

func (c *Client) find(ctx context.Context, s Scope, f Finder) (found []Match, err error) {
	for _, name := range f.Resources {
		resource, err := c.mapper.ResourceFor(schema.ParseGroupResource(name).WithVersion(""))
		if err != nil {
			return nil, err
		}
		list, err := c.dynamic.Resource(resource).Namespace(f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: f.Selector})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			t := plan.Target{Object: kube.KindOf(item.GetAPIVersion(), item.GetKind()).Of(&item), Group: resource.Group, Version: resource.Version, Resource: resource.Resource}
			if item.GetDeletionTimestamp() == nil && (f.Name == "" || f.Name == item.GetName()) && (f.By == "" || item.GetLabels()[f.By] != "") && (!f.Agent || isAgent(&item)) {
				found = append(found, Match{t, &unstructured.Unstructured{Object: t.Content(&item)}})
			}
		}
	}
	if f.Hosting == "" {
		return found, nil
	}
	hosts, err := c.hosts(ctx, s.Roles[f.Hosting], labels.Everything())
	return slices.DeleteFunc(found, func(o Match) bool { return !hosts.Has(o.Object.Name) }), err
}

func isAgent(o *unstructured.Unstructured) bool {
	role, ok := kube.AgentRoleOfTemplate(&as[appsv1.DaemonSet](o).Spec.Template)
	return ok && role == kube.NetworkAgent
}

// hosts returns the nodes that run some of the objects' pods.
func (c *Client) hosts(ctx context.Context, objects []Match, only labels.Selector) (sets.Set[string], error) {
	nodes := sets.New[string]()
	for _, o := range objects {
		pods, err := c.podsOf(ctx, o)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodRunning && only.Matches(labels.Set(pod.Labels)) {
				nodes.Insert(pod.Spec.NodeName)
			}
		}
	}
	return nodes, nil
}

// inApplication keeps, in a drill, what belongs to a part of its application, or hosts that with no harm to the control plane.
func (c *Client) inApplication(ctx context.Context, found []Match, f Finder) ([]Match, error) {
	if c.Application == nil || f.Drill == "" {
		return found, nil
	}
	part, err := labels.Parse(f.Drill + "," + c.Application.String())
	if err != nil || !slices.ContainsFunc(found, func(o Match) bool { return o.Is(kube.KindNode) }) {
		return slices.DeleteFunc(found, func(o Match) bool { return err != nil || !part.Matches(labels.Set(o.Original.GetLabels())) }), err
	}
	hosts, err := c.hosts(ctx, []Match{{}}, part)
	return slices.DeleteFunc(slices.Clone(found), func(o Match) bool {
		group := slices.DeleteFunc(slices.Clone(found), func(other Match) bool { return f.key(other) != f.key(o) })
		return !slices.ContainsFunc(group, func(n Match) bool { return hosts.Has(n.Object.Name) }) ||
			f.By != "" && slices.ContainsFunc(group, func(n Match) bool { return kube.IsControlPlaneNode(n.Original) })
	}), err
}

// key is the same for the objects that are picked together.
func (f Finder) key(o Match) string {
	if f.By != "" {
		return o.Original.GetLabels()[f.By]
	}
	return o.Object.String()
}

func (f Finder) keys(found []Match) (keys []string) {
	for _, o := range found {
		keys = append(keys, f.key(o))
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// narrow keeps what the user means.
func (c *Client) narrow(found []Match, f Finder, aim Selection) ([]Match, error) {
	keep := func(from []Match, wanted func(Match) bool) []Match {
		return slices.DeleteFunc(slices.Clone(from), func(o Match) bool { return !wanted(o) })
	}
	meant := keep(found, func(o Match) bool {
		return aim.Namespace == "" || o.Object.Namespace == "" || o.Object.Namespace == aim.Namespace
	})
	if aim.Target != "" {
		var resource schema.GroupVersionResource
		typed, name, ok := strings.Cut(aim.Target, "/")
		if !ok {
			name = aim.Target
		} else if resource, _ = c.mapper.ResourceFor(schema.ParseGroupResource(typed).WithVersion("")); resource.Empty() {
			return nil, fmt.Errorf("the cluster has no type %q; a namespace is given with -n", typed)
		}
		meant = keep(meant, func(o Match) bool {
			return f.By != "" && f.key(o) == aim.Target || f.By == "" && o.Object.Name == name && (!ok || o.GroupResource() == resource.GroupResource())
		})
		if near := keep(meant, func(o Match) bool { return o.Object.Namespace == aim.DefaultNamespace }); len(near) > 0 {
			meant = near
		}
	}
	if len(meant) == 0 && len(found) > 0 {
		return nil, fmt.Errorf("%q is none of what it applies to: %s", cmp.Or(aim.Target, "-n "+aim.Namespace), textfmt.Some(f.keys(found), 8))
	}
	return meant, nil
}

func choose(found []Match, f Finder, dice *rand.Rand) ([]Match, error) {
	keys, pick := f.keys(found), 0
	switch {
	case len(keys) == 0:
		return nil, fmt.Errorf("%w %s", errNone, f.describe(dice != nil))
	case f.All:
		return found, nil
	case dice != nil:
		pick = dice.IntN(len(keys))
	case len(keys) > 1 && f.role() == targetRole:
		return nil, fmt.Errorf("name one target of: %s", textfmt.Some(keys, 8))
	}
	return slices.DeleteFunc(found, func(o Match) bool { return f.key(o) != keys[pick] }), nil
}

// errNone is the start of the error for a role without an object.
var errNone = errors.New("the cluster has no")

func (f Finder) describe(drill bool) string {
	text := strings.Join(f.Resources, " or ")
	for _, trait := range [][2]string{{" called ", f.Name}, {" with the labels ", f.Selector}, {" with the label ", f.By}, {" that host the ", f.Hosting}} {
		if trait[1] != "" {
			text += trait[0] + trait[1]
		}
	}
	if f.Drill != "" && drill {
		text += " for the part " + f.Drill + " of the drill's application"
	}
	if f.Agent {
		text += " of a network agent"
	}
	return text
}
