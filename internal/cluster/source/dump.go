package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// fromFiles tells a dump of a cluster, which has Nodes or pods that run on some, from manifests.
func fromFiles(name string, files []manifest.File) (Source, error) {
	hasPods := len(filterObjects(files, isScheduledPod)) > 0
	if !hasPods && len(filterObjects(files, isNode)) == 0 {
		return Source{Name: name, Manifests: files}, nil
	}
	// Someone who writes a cluster by hand leaves out what the API server fills in.
	isStored := func(o *unstructured.Unstructured) bool {
		return o.GetUID() != "" || isNode(o) || hasPods && !needsAdmission(o)
	}
	var objects []*unstructured.Unstructured
	for _, file := range filterObjects(files, isStored) {
		objects = append(objects, file.Objects...)
	}
	dump, err := snapshotFromDump(objects)
	if err != nil {
		return Source{}, fmt.Errorf("%s: %w", name, err)
	}
	dump.Gaps = dumpGaps(files)
	return Source{Name: name, Copy: dump, Manifests: filterObjects(files, func(o *unstructured.Unstructured) bool { return !isStored(o) })}, nil
}

func hasType(o *unstructured.Unstructured, apiVersion, kind string) bool {
	return o.GetAPIVersion() == apiVersion && o.GetKind() == kind
}

func isNode(o *unstructured.Unstructured) bool { return hasType(o, "v1", "Node") }

func isScheduledPod(o *unstructured.Unstructured) bool {
	return hasType(o, "v1", "Pod") && manifest.StringField(o, "spec", "nodeName") != "" && manifest.StringField(o, "status", "phase") != ""
}

// needsAdmission reports whether an object is useless until the API server has completed it.
func needsAdmission(o *unstructured.Unstructured) bool {
	_, hasStatus := o.Object["status"]
	return hasType(o, "v1", "Service") && manifest.StringField(o, "spec", "clusterIP") == "" || hasType(o, "batch/v1", "Job") && !hasStatus
}

// snapshotFromDump files objects by type. Of two with one name the later counts.
func snapshotFromDump(objects []*unstructured.Unstructured) (*snapshot.Snapshot, error) {
	dump := &snapshot.Snapshot{Taken: lastActivity(objects), Version: newestKubeletVersion(objects), HelmReleases: true}
	plurals := map[schema.GroupKind]string{}
	for _, o := range objects {
		if hasType(o, "apiextensions.k8s.io/v1", "CustomResourceDefinition") {
			plurals[schema.GroupKind{Group: manifest.StringField(o, "spec", "group"), Kind: manifest.StringField(o, "spec", "names", "kind")}] = manifest.StringField(o, "spec", "names", "plural")
		}
	}
	lists, seen := map[snapshot.Type]int{}, map[string]bool{}
	for _, o := range slices.Backward(objects) {
		if err := completeMetadata(o, dump.Taken); err != nil {
			return nil, err
		}
		t := snapshot.TypeOf(o)
		t.Resource = cmp.Or(plurals[t.GroupVersionKind().GroupKind()], t.Resource)
		key := path.Join(t.GroupResource().String(), o.GetNamespace(), o.GetName())
		if seen[key] || t.Group == eventsv1.GroupName {
			continue
		}
		item, err := json.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		if _, ok := lists[t]; !ok {
			lists[t], dump.Lists = len(dump.Lists), append(dump.Lists, snapshot.List{Type: t})
		}
		seen[key], dump.Lists[lists[t]].Items = true, append(dump.Lists[lists[t]].Items, item)
	}
	if err := dump.Redact(true); err != nil {
		return nil, err
	}
	_, err := dump.Objects()
	return dump, err
}

// completeMetadata gives an object what every stored one has, and refuses one that no server would have stored.
func completeMetadata(o *unstructured.Unstructured, now time.Time) error {
	if o.GetName() == "" {
		return fmt.Errorf("a %s has no name", o.GetKind())
	}
	if _, ok, _ := unstructured.NestedMap(o.Object, "spec", "selector"); !ok && o.GetAPIVersion() == "apps/v1" && o.GetKind() != "ControllerRevision" {
		return fmt.Errorf("%s %q has no spec.selector", o.GetKind(), o.GetName())
	}
	if i := slices.IndexFunc(significantTypes, func(t snapshot.Type) bool { return t.GroupVersionKind() == o.GroupVersionKind() }); i >= 0 && significantTypes[i].Namespaced {
		o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	}
	if created := o.GetCreationTimestamp(); created.IsZero() {
		o.SetCreationTimestamp(metav1.NewTime(now))
	}
	if o.GetUID() != "" {
		return nil
	}
	o.SetUID(uuid.NewUUID())
	if hasType(o, "v1", "Namespace") {
		return unstructured.SetNestedStringSlice(o.Object, []string{string(corev1.FinalizerKubernetes)}, "spec", "finalizers")
	}
	return nil
}

// lastActivity is when a dump was made, as nearly as its objects tell: just after the last thing happened.
func lastActivity(objects []*unstructured.Unstructured) time.Time {
	var last time.Time
	var visit func(key string, value any)
	visit = func(key string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, item := range v {
				visit(key, item)
			}
		case []any:
			for _, item := range v {
				visit(key, item)
			}
		case string:
			if !slices.Contains(timestampFields, key) {
				return
			}
			if t, err := time.Parse(time.RFC3339, v); err == nil && t.After(last) {
				last = t
			}
		}
	}
	for _, o := range objects {
		if snapshot.TypeOf(o).IsCustom() {
			visit("", o.Object["metadata"])
		} else {
			visit("", o.Object)
		}
	}
	if last.IsZero() {
		last = time.Now()
	}
	return last.Truncate(time.Second).Add(time.Second).UTC()
}

// timestampFields has the fields of Kubernetes' own kinds that record when something happened.
var timestampFields = []string{"creationTimestamp", "lastTransitionTime", "lastHeartbeatTime", "lastTimestamp", "renewTime", "startedAt", "finishedAt"}

// newestKubeletVersion returns the newest kubelet's version. No kubelet may be newer than the API server.
func newestKubeletVersion(objects []*unstructured.Unstructured) string {
	var newest *version.Version
	var written string
	for _, o := range objects {
		kubelet := manifest.StringField(o, "status", "nodeInfo", "kubeletVersion")
		if v, err := version.ParseGeneric(kubelet); err == nil && isNode(o) && (newest == nil || v.GreaterThan(newest)) {
			newest, written = v, kubelet
		}
	}
	return written
}
