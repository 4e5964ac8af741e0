package syncer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file gives the built-in cluster the base revision, and what that shows the real cluster to have besides.

// splitBase separates the apps of the base that the twin is taken to have from those that it must be given.
// Manifests that were applied to the built-in cluster may be an app already.
func (c *merge) splitBase(ctx context.Context) (present, absent gitops.Apps) {
	for _, app := range c.Base {
		_, own := splitDefinitions(app.Objects)
		exists := func(object *unstructured.Unstructured) bool { return c.api.live(ctx, object) != nil }
		hasManifests := len(c.twin.Source().Manifests) > 0
		if !c.isBuiltIn() || hasManifests && c.isPlayed(app) && slices.ContainsFunc(own, exists) {
			present = append(present, app)
		} else {
			absent = append(absent, app)
		}
	}
	return present, absent
}

// install syncs apps of the base as if they were new. What fails is noted, and is no reason to stop.
func (c *merge) install(ctx context.Context, apps gitops.Apps, setUp SetUp) error {
	base := &merge{
		Merge: &gitops.Merge{Head: apps, Destination: c.Destination},
		twin:  c.twin, api: c.api, stores: c.stores, isInstall: true,
	}
	if err := setUp(ctx, base); err != nil {
		return err
	}
	base.started.turns.update(func() { c.notReadyInBase = base.started.passedOver })
	c.failedInBase = map[kube.Ref]string{}
	mask := base.started.recorder.MessageMasker()
	for _, failed := range base.started.failures() {
		c.failedInBase[failed.App] = failed.Message
		c.note(report.BlindSpot{
			Object:  failed.App,
			Summary: "Its base revision does not install in the built-in cluster, so the twin may lack its objects.",
			Cause:   mask(failed.Message),
		})
	}
	return c.assumeSecrets(ctx)
}

// assumeWhatGitLacks gives the twin the kinds and namespaces that a cluster must have if it runs the base.
// A copy gets only those of Argo CD and Flux themselves, which may run in another cluster.
func (c *merge) assumeWhatGitLacks(ctx context.Context) error {
	base, head := c.objectsOf(c.Base), c.objectsOf(c.Head)
	// An app that could not be rendered may define anything.
	isIncomplete := slices.ContainsFunc(c.Base, func(app *gitops.App) bool { return app.Unrendered != "" })
	usedGroups := sets.New[string]()
	for _, object := range base {
		usedGroups.Insert(object.GroupVersionKind().Group)
	}
	definedKinds := kindsDefinedIn(base)
	for kind := range definedKinds {
		usedGroups.Delete(kind.Group)
	}

	needed := kube.Filter(slices.Concat(base, head), isOfTool)
	if c.isBuiltIn() {
		needed = append(needed, base...)
		newKinds := kindsDefinedIn(head)
		needed = append(needed, kube.Filter(head, func(object *unstructured.Unstructured) bool {
			kind := object.GroupVersionKind().GroupKind()
			isCustom := kube.IsCustomGroup(kind.Group) && newKinds[kind] == nil
			return isCustom && (isIncomplete || usedGroups.Has(kind.Group))
		})...)
	}
	if err := c.assumeKinds(ctx, needed, definedKinds); err != nil {
		return err
	}
	return c.assumeNamespaces(ctx, needed)
}

// isOfTool reports whether an object is of one of Argo CD's or Flux's own kinds.
func isOfTool(object *unstructured.Unstructured) bool {
	ref := gitops.RefOf(object)
	isProject := ref.Group == gitops.KindApplication.Group && ref.Kind == "AppProject"
	return gitops.IsFollowed(ref) || isProject || strings.HasSuffix(ref.Group, ".toolkit.fluxcd.io")
}

// kindsDefinedIn returns the CustomResourceDefinitions among some objects, by their kinds.
func kindsDefinedIn(objects []*unstructured.Unstructured) map[schema.GroupKind]*unstructured.Unstructured {
	defined := map[schema.GroupKind]*unstructured.Unstructured{}
	for _, object := range objects {
		if gitops.RefOf(object).Is(kube.KindCustomResourceDefinition) {
			for _, kind := range gitops.KindsDefinedBy(object) {
				defined[kind.GroupKind()] = object
			}
		}
	}
	return defined
}

// assumeKinds defines each custom kind that some objects have, and that neither the twin nor the base defines.
// The kinds of the tools themselves cannot wait for the base, since that is installed through them.
func (c *merge) assumeKinds(
	ctx context.Context, objects []*unstructured.Unstructured, defined map[schema.GroupKind]*unstructured.Unstructured,
) error {
	byKind := map[string][]*unstructured.Unstructured{}
	for _, object := range objects {
		kind := object.GroupVersionKind().GroupKind()
		byKind[kind.String()] = append(byKind[kind.String()], object)
	}
	for _, name := range slices.Sorted(maps.Keys(byKind)) {
		first := byKind[name][0]
		kind := first.GroupVersionKind().GroupKind()
		if !kube.IsCustomGroup(kind.Group) || c.api.mappingOf(first) != nil {
			continue
		}
		var err error
		if crd := defined[kind]; crd == nil || !c.isBuiltIn() {
			err = c.api.Create(ctx, schemalessCRDFor(byKind[name]))
			c.assumedGroups = append(c.assumedGroups, kind.Group)
			if !isOfTool(first) {
				c.assume("The repository does not define these kinds. The cluster is taken to have them", name)
			}
		} else if gitops.DefinesApp(gitops.RefOf(first)) {
			_, err = c.api.applyServerSide(ctx, crd, fluxManager)
		}
		if err != nil {
			c.note(report.BlindSpot{Summary: fmt.Sprintf("The twin cannot be given the kind %s.", name), Cause: err.Error()})
		}
	}
	return change.Sleep(ctx, healthInterval) // by then they are served
}

// looksClusterScoped matches names such as ClusterIssuer and GatewayClass.
var looksClusterScoped = regexp.MustCompile(`^Cluster[A-Z]|Class$`).MatchString

// schemalessCRDFor returns a definition that takes some objects of one kind, in each of their versions.
func schemalessCRDFor(objects []*unstructured.Unstructured) runtimeclient.Object {
	kind := objects[0].GroupVersionKind()
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	if strings.HasSuffix(singular.Resource, "ay") { // the guess is "gatewaies"
		plural.Resource = singular.Resource + "s"
	}
	hasNamespace := func(object *unstructured.Unstructured) bool { return object.GetNamespace() != "" }
	crd := infer.SchemalessCRD(snapshot.Type{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Resource: plural.Resource,
		Namespaced: slices.ContainsFunc(objects, hasNamespace) && !looksClusterScoped(kind.Kind),
	})
	versions := sets.New[string]()
	for _, object := range objects {
		versions.Insert(object.GroupVersionKind().Version)
	}
	for _, name := range sets.List(versions.Delete(kind.Version)) {
		other := crd.Spec.Versions[0]
		other.Name, other.Storage = name, false
		crd.Spec.Versions = append(crd.Spec.Versions, other)
	}
	return crd
}

// assumeNamespaces creates the namespaces of some objects, but for those that Git will create in time.
func (c *merge) assumeNamespaces(ctx context.Context, objects []*unstructured.Unstructured) error {
	inBase, inHead := c.api.index(c.objectsOf(c.Base)), c.api.index(c.objectsOf(c.Head))
	seen := sets.New("")
	for _, object := range objects {
		ref := c.api.refOf(object)
		namespace := kube.KindNamespace.Named("", ref.Namespace)
		isInGit := inBase[namespace] != nil && c.isBuiltIn() || inHead[namespace] != nil && inBase[ref] == nil
		// An app may create the very namespace that its own definition is in.
		if seen.Has(namespace.Name) || isInGit && (!gitops.DefinesApp(ref) || inBase[ref] == nil) {
			continue
		}
		seen.Insert(namespace.Name)
		// A name that the API server refuses is refused again, with the object that has it.
		created, _ := c.api.createIfMissing(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}})
		if created && !isInGit && !isOfTool(object) && !slices.ContainsFunc(c.Base, createsNamespace(namespace.Name)) {
			c.assume("The base has no manifest of these namespaces. The cluster is taken to have them", namespace.Name)
		}
	}
	return ctx.Err()
}

// createsNamespace returns a test for an app whose tool creates a namespace for it.
func createsNamespace(name string) func(*gitops.App) bool {
	return func(app *gitops.App) bool {
		if app.Definition == nil {
			return app.Release != nil && app.Release.Namespace == name
		}
		options, _, _ := unstructured.NestedStringSlice(app.Definition.Object, "spec", "syncPolicy", "syncOptions")
		byHelm, _, _ := unstructured.NestedBool(app.Definition.Object, "spec", "install", "createNamespace")
		return byHelm && kube.StringField(app.Definition, "spec", "targetNamespace") == name ||
			slices.Contains(options, createNamespaceOption) &&
				kube.StringField(app.Definition, "spec", "destination", "namespace") == name
	}
}

// assumeSecrets creates the Secrets that the base's pods wait for, since those are often kept out of Git.
func (c *merge) assumeSecrets(ctx context.Context) error {
	var pods corev1.PodList
	if err := c.api.List(ctx, &pods); err != nil {
		return err
	}
	inGit := c.api.index(c.objectsOf(slices.Concat(c.Base, c.Head)))
	wanted := map[kube.Ref]map[string][]byte{}
	for _, pod := range kube.Filter(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending }) {
		for _, reference := range kube.PodReferences(&pod.Spec) {
			ref := reference.In(pod.Namespace)
			if !ref.Is(kube.KindSecret) || reference.Optional || inGit[ref] != nil {
				continue
			}
			if wanted[ref] == nil {
				wanted[ref] = map[string][]byte{}
			}
			wanted[ref][cmp.Or(reference.Key, "placeholder")] = snapshot.Placeholder(reference.Key)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(wanted), kube.Ref.Compare) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}, Data: wanted[ref]}
		created, err := c.api.createIfMissing(ctx, secret)
		if err != nil {
			return err
		}
		if created {
			c.assume("The base needs these Secrets, and the repository lacks them. The cluster is taken to have them",
				ref.Path())
		}
	}
	return nil
}
