package syncer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file gives a twin what the base shows the real cluster to have, though Git does not.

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
	if c.isBuiltIn() {
		c.assumeClasses(ctx, base)
	}
	return c.assumeNamespaces(ctx, needed)
}

// isOfTool reports whether an object is of one of Argo CD's or Flux's own kinds.
func isOfTool(object *unstructured.Unstructured) bool {
	ref := kube.RefOf(object)
	isProject := ref.Group == gitops.KindApplication.Group && ref.Kind == "AppProject"
	return gitops.IsFollowed(ref) || isProject || strings.HasSuffix(ref.Group, ".toolkit.fluxcd.io")
}

// kindsDefinedIn returns the CustomResourceDefinitions among some objects, by their kinds.
func kindsDefinedIn(objects []*unstructured.Unstructured) map[schema.GroupKind]*unstructured.Unstructured {
	defined := map[schema.GroupKind]*unstructured.Unstructured{}
	for _, object := range objects {
		if kube.RefOf(object).Is(kube.KindCustomResourceDefinition) {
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
		} else if gitops.DefinesApp(kube.RefOf(first)) {
			_, err = c.api.applyServerSide(ctx, crd, fluxManager)
		}
		if err != nil {
			summary := fmt.Sprintf("The twin cannot be given the kind %s.", name)
			c.note(report.BlindSpot{Summary: summary, Cause: err.Error()})
		}
	}
	return change.Sleep(ctx, healthInterval) // by then they are served
}

// looksClusterScoped matches names such as ClusterIssuer and GatewayClass.
var looksClusterScoped = regexp.MustCompile(`^Cluster[A-Z]|Class$`).MatchString

// schemalessCRDFor returns a definition that takes some objects of one kind, in each of their versions.
func schemalessCRDFor(objects []*unstructured.Unstructured) *apiextensionsv1.CustomResourceDefinition {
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

// assumeClasses creates the StorageClasses and PriorityClasses that the base names and Git lacks.
func (c *merge) assumeClasses(ctx context.Context, base []*unstructured.Unstructured) {
	storage, priority := sets.New[string](), sets.New[string]()
	for _, object := range base {
		collectValues(object.Object, "storageClassName", storage)
		collectValues(object.Object, "priorityClassName", priority)
	}
	for _, object := range slices.Concat(base, c.objectsOf(c.Head)) {
		switch kube.RefOf(object).GroupKind() {
		case kube.KindStorageClass:
			storage.Delete(object.GetName())
		case kube.KindPriorityClass:
			priority.Delete(object.GetName())
		case kube.KindPersistentVolume: // such a class only matches claims to volumes
			storage.Delete(kube.StringField(object, "spec", "storageClassName"))
		}
	}
	// A name that the API server refuses is refused again, with the object that has it.
	var builtIn storagev1.StorageClassList
	_ = c.api.List(ctx, &builtIn)
	for _, name := range sets.List(storage) {
		if len(builtIn.Items) == 0 {
			break
		}
		class := builtIn.Items[0].DeepCopy()
		class.ObjectMeta = metav1.ObjectMeta{Name: name}
		if created, _ := c.api.createIfMissing(ctx, class); created {
			c.assume("The base names these StorageClasses. Each is taken to exist, and to be like the default", name)
		}
	}
	for _, name := range sets.List(priority) {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if created, _ := c.api.createIfMissing(ctx, class); created {
			c.assume("The base names these PriorityClasses. Each is taken to exist, with the priority 0", name)
		}
	}
}

// collectValues adds to a set the texts that a decoded JSON value has under some key, at any depth.
func collectValues(value any, key string, values sets.Set[string]) {
	switch v := value.(type) {
	case map[string]any:
		if text, _ := v[key].(string); text != "" {
			values.Insert(text)
		}
		for _, item := range v {
			collectValues(item, key, values)
		}
	case []any:
		for _, item := range v {
			collectValues(item, key, values)
		}
	}
}

// assumeSecrets creates the Secrets that the base's pods wait for, since those are often kept out of Git.
func (c *merge) assumeSecrets(ctx context.Context) error {
	var pods corev1.PodList
	var cronJobs batchv1.CronJobList
	if err := cmp.Or(c.api.List(ctx, &pods), c.api.List(ctx, &cronJobs)); err != nil {
		return err
	}
	inGit := c.api.index(c.objectsOf(slices.Concat(c.Base, c.Head)))
	wanted := map[kube.Ref]map[string][]byte{}
	want := func(namespace string, spec *corev1.PodSpec) {
		for _, reference := range kube.PodReferences(spec) {
			ref := reference.In(namespace)
			// A subPath comes after its volume, and names a key of that.
			isNeeded := !reference.Optional || reference.InSubPath && wanted[ref] != nil
			if !ref.Is(kube.KindSecret) || !isNeeded || inGit[ref] != nil {
				continue
			}
			if wanted[ref] == nil {
				wanted[ref] = map[string][]byte{}
			}
			wanted[ref][cmp.Or(reference.Key, "placeholder")] = snapshot.Placeholder(reference.Key)
		}
	}
	for _, pod := range pods.Items {
		want(pod.Namespace, &pod.Spec)
	}
	for _, cronJob := range cronJobs.Items {
		want(cronJob.Namespace, &cronJob.Spec.JobTemplate.Spec.Template.Spec)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(wanted), kube.Ref.Compare) {
		secret := &corev1.Secret{Data: wanted[ref]}
		secret.Namespace, secret.Name = ref.Namespace, ref.Name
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
