package fault

import (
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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Selection is what a user says about a fault's target. All its fields may be empty.
type Selection struct {
	// Target is NAME or TYPE/NAME. For a finder with By, it is a value of that label.
	Target string
	// Namespace is the namespace that the user gave.
	Namespace string
	// DefaultNamespace decides among objects that have the same name in several namespaces.
	DefaultNamespace string
}

// errNoMatch starts the error for a role that has no object.
var errNoMatch = errors.New("the cluster has no")

// Find matches each of a fault's roles with objects. It changes nothing.
// If several objects could be the target, random picks one. With a nil random, the selection must name one.
func (c *Client) Find(ctx context.Context, f Fault, selection Selection, random *rand.Rand) (*Injection, error) {
	scope := Scope{Roles: map[string][]Match{}, Image: c.Image, CNIDir: c.CNIDir}
	for _, finder := range f.Find {
		matches, err := c.findRole(ctx, scope, finder, selection, random)
		mayBeEmpty := finder.Optional && errors.Is(err, errNoMatch)
		if err != nil && !mayBeEmpty {
			return nil, fmt.Errorf("finding the target of the fault %s: %w", f.Name, err)
		}
		scope.Roles[finder.role()] = matches
	}
	return &Injection{Fault: f, Scope: scope}, nil
}

// findRole returns the objects for one role. scope has those of the earlier roles.
func (c *Client) findRole(
	ctx context.Context, scope Scope, finder Finder, selection Selection, random *rand.Rand,
) ([]Match, error) {
	finder, err := fillIn(scope, finder)
	if err != nil {
		return nil, err
	}
	matches, err := c.list(ctx, finder)
	if err != nil {
		return nil, err
	}
	if finder.Hosting != "" {
		hosts, err := c.nodesRunning(ctx, scope.Roles[finder.Hosting], labels.Everything())
		if err != nil {
			return nil, err
		}
		matches = kube.Filter(matches, func(m Match) bool { return hosts.Has(m.Object.Name) })
	}
	matches, err = c.keepApplication(ctx, matches, finder)
	if err != nil {
		return nil, err
	}
	if finder.role() == targetRole {
		matches, err = c.keepSelected(matches, finder, selection)
		if err != nil {
			return nil, err
		}
	}
	return finder.pick(matches, random)
}

// list returns the objects that fit a finder by their own fields.
func (c *Client) list(ctx context.Context, f Finder) ([]Match, error) {
	var matches []Match
	for _, name := range f.Resources {
		resource, err := c.resourceNamed(name)
		if err != nil {
			return nil, err
		}
		options := metav1.ListOptions{LabelSelector: f.Selector}
		list, err := c.dynamic.Resource(resource).Namespace(f.Namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			if f.fits(&item) {
				target := targetIn(resource, &item)
				matches = append(matches, Match{Target: target, Original: contentOf(target, &item)})
			}
		}
	}
	return matches, nil
}

func (f Finder) fits(o *unstructured.Unstructured) bool {
	switch {
	case o.GetDeletionTimestamp() != nil:
		return false
	case f.Name != "" && f.Name != o.GetName():
		return false
	case f.By != "" && o.GetLabels()[f.By] == "":
		return false
	}
	return !f.Agent || isNetworkAgent(o)
}

func isNetworkAgent(o *unstructured.Unstructured) bool {
	role, ok := kube.AgentRoleOfTemplate(&convertTo[appsv1.DaemonSet](o).Spec.Template)
	return ok && role == kube.NetworkAgent
}

// nodesRunning returns the nodes that run a pod which belongs to one of the objects and matches the selector.
func (c *Client) nodesRunning(ctx context.Context, owners []Match, selector labels.Selector) (sets.Set[string], error) {
	nodes := sets.New[string]()
	for _, owner := range owners {
		pods, err := c.podsOf(ctx, owner)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodRunning && selector.Matches(labels.Set(pod.Labels)) {
				nodes.Insert(pod.Spec.NodeName)
			}
		}
	}
	return nodes, nil
}

// keepApplication applies Finder.Drill. Outside a drill it keeps everything.
// Of nodes it keeps those that host the application's part, but no group that includes a control-plane node.
func (c *Client) keepApplication(ctx context.Context, matches []Match, f Finder) ([]Match, error) {
	if c.Application == nil || f.Drill == "" {
		return matches, nil
	}
	part, err := labels.Parse(f.Drill + "," + c.Application.String())
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(matches, func(m Match) bool { return m.Is(kube.KindNode) }) {
		return kube.Filter(matches, func(m Match) bool { return part.Matches(labels.Set(m.Original.GetLabels())) }), nil
	}
	hosts, err := c.nodesRunning(ctx, []Match{everything}, part)
	if err != nil {
		return nil, err
	}
	hostingGroups, controlPlaneGroups := sets.New[string](), sets.New[string]()
	for _, node := range matches {
		if hosts.Has(node.Object.Name) {
			hostingGroups.Insert(f.groupOf(node))
		}
		if f.By != "" && kube.IsControlPlaneNode(node.Original) {
			controlPlaneGroups.Insert(f.groupOf(node))
		}
	}
	suitable := hostingGroups.Difference(controlPlaneGroups)
	return kube.Filter(matches, func(node Match) bool { return suitable.Has(f.groupOf(node)) }), nil
}

// groupOf names the group of objects that are picked together with m. Without Finder.By, each object is a group.
func (f Finder) groupOf(m Match) string {
	if f.By != "" {
		return m.Original.GetLabels()[f.By]
	}
	return m.Object.String()
}

// groups returns the names of the objects' groups, sorted.
func (f Finder) groups(matches []Match) []string {
	return sets.List(sets.New(textfmt.Each(matches, f.groupOf)...))
}

// maxSuggestions is how many possible targets an error names.
const maxSuggestions = 8

// keepSelected keeps the objects that the user means. It is an error if the user means none of them.
func (c *Client) keepSelected(matches []Match, f Finder, selection Selection) ([]Match, error) {
	selected := kube.Filter(matches, func(m Match) bool {
		return selection.Namespace == "" || m.Object.Namespace == "" || m.Object.Namespace == selection.Namespace
	})
	asked := "-n " + selection.Namespace
	if selection.Target != "" {
		asked = selection.Target
		isNamed, err := c.namedBy(selection.Target, f)
		if err != nil {
			return nil, err
		}
		selected = kube.Filter(selected, isNamed)
		inDefault := kube.Filter(selected, func(m Match) bool {
			return m.Object.Namespace == selection.DefaultNamespace
		})
		if len(inDefault) > 0 {
			selected = inDefault
		}
	}
	if len(selected) == 0 && len(matches) > 0 {
		possible := textfmt.Some(f.groups(matches), maxSuggestions)
		return nil, fmt.Errorf("%q matches none of its possible targets: %s", asked, possible)
	}
	return selected, nil
}

// namedBy returns a test for the objects that a Selection.Target names.
func (c *Client) namedBy(target string, f Finder) (func(Match) bool, error) {
	if f.By != "" {
		return func(m Match) bool { return f.groupOf(m) == target }, nil
	}
	typeName, name, hasType := strings.Cut(target, "/")
	if !hasType {
		return func(m Match) bool { return m.Object.Name == target }, nil
	}
	resource, err := c.resourceNamed(typeName)
	if err != nil {
		return nil, fmt.Errorf("the cluster has no type %q; a namespace is given with -n", typeName)
	}
	return func(m Match) bool { return m.Object.Name == name && m.GroupResource() == resource.GroupResource() }, nil
}

// pick returns one group of the objects, or all of them if the finder says so.
// Without random it takes the first group, except that it does not choose the target for the user.
func (f Finder) pick(matches []Match, random *rand.Rand) ([]Match, error) {
	groups := f.groups(matches)
	if len(groups) == 0 {
		return nil, fmt.Errorf("%w %s", errNoMatch, f.describe(random != nil))
	}
	if f.All {
		return matches, nil
	}
	picked := groups[0]
	if random != nil {
		picked = groups[random.IntN(len(groups))]
	} else if len(groups) > 1 && f.role() == targetRole {
		return nil, fmt.Errorf("name one target of: %s", textfmt.Some(groups, maxSuggestions))
	}
	return kube.Filter(matches, func(m Match) bool { return f.groupOf(m) == picked }), nil
}

// describe says in words which objects a finder looks for.
func (f Finder) describe(inDrill bool) string {
	text := strings.Join(f.Resources, " or ")
	if f.Name != "" {
		text += " called " + f.Name
	}
	if f.Selector != "" {
		text += " with the labels " + f.Selector
	}
	if f.By != "" {
		text += " with the label " + f.By
	}
	if f.Hosting != "" {
		text += " that host the " + f.Hosting
	}
	if f.Drill != "" && inDrill {
		text += " for the part " + f.Drill + " of the drill's application"
	}
	if f.Agent {
		text += " of a network agent"
	}
	return text
}
