package change

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// serverMetadata has the fields of an object's metadata that the API server sets.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	"managedFields", "selfLink",
}

// Content returns a copy of what users set in an object, or nil for a nil object. It leaves out the metadata that
// the server and the controllers keep, and the status unless that is the subresource.
func Content(o *unstructured.Unstructured, subresource string) map[string]any {
	if o == nil {
		return nil
	}
	content := o.DeepCopy().Object
	for _, field := range serverMetadata {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	removeAnnotations(content, appsv1.DeprecatedTemplateGeneration, deploymentutil.RevisionAnnotation)
	if subresource != "status" {
		delete(content, "status")
	}
	if subresource == "scale" { // the JSON of a Scale omits zero replicas
		replicas, _, _ := unstructured.NestedInt64(content, "spec", "replicas")
		content["spec"] = map[string]any{"replicas": replicas}
	}
	return content
}

// removeAnnotations removes annotations, and their map too if it is then empty.
func removeAnnotations(content map[string]any, keys ...string) {
	annotations := ValuesAt(content, "metadata", "annotations")
	for _, key := range keys {
		delete(annotations, key)
	}
	if len(annotations) == 0 {
		unstructured.RemoveNestedField(content, "metadata", "annotations")
	}
}

// Diff returns a unified diff of two contents as YAML, in which a Secret has no values and other credentials
// are masked. It alters both contents.
func Diff(before, after map[string]any, secret bool) string {
	maskRepeats := maskContents(before, after, secret)
	diff := difflib.UnifiedDiff{A: yamlLines(before), B: yamlLines(after), Context: 3}
	text, _ := difflib.GetUnifiedDiffString(diff) // writing to memory cannot fail
	return maskRepeats(text)
}

// maskContents replaces the credentials in two contents of one object with masks that show which have changed.
// A password may be repeated where nothing says that it is one. The Masker that is returned hides those repeats.
func maskContents(before, after map[string]any, secret bool) Masker {
	removeAnnotations(before, corev1.LastAppliedConfigAnnotation)
	removeAnnotations(after, corev1.LastAppliedConfigAnnotation)
	if secret {
		// Many tools keep a copy of the values in an annotation.
		for _, field := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
			maskAllValues(ValuesAt(before, field...), ValuesAt(after, field...))
		}
	}
	var known credential.Known
	known.Add(credential.Distinctive([]any{before, after})...)
	maskCredentials(before, after)
	return known.MaskValues
}

// maxDiffBytes is how much text the diffs of one report may have in all.
const maxDiffBytes = 1 << 20

// Differences returns each change with its diff, which goes from before the first write to the object to after the
// last. Once the diffs have reached maxDiffBytes, the remaining changes have none.
func (r Record) Differences() []report.Difference {
	writes := r.netWrites()
	var all []report.Difference
	room := maxDiffBytes
	for _, c := range r.Changes() {
		d := report.Difference{Change: c}
		q, found := writes[c.Object]
		// What a pod's kubectl writes may come from a Secret that it mounts, whose values the recorder has not seen.
		if found && q.Action == c.Action && (q.By.IsZero() || q.ByOperator) && room > 0 {
			text := q.masked(Diff(q.content(q.before), q.content(q.after), q.Resource == secrets))
			room -= len(text)
			if room >= 0 {
				d.Text = text
			}
		}
		all = append(all, d)
	}
	return all
}

// netWrites returns the first creation or update of each object, with the object as the last one left it.
// It passes over later writes to another subresource, whose objects cannot be compared with the first.
func (r Record) netWrites() map[kube.Ref]Request {
	writes := map[kube.Ref]Request{}
	for _, q := range r.requests {
		if q.after == nil {
			continue
		}
		first, found := writes[q.Object]
		if !found {
			writes[q.Object] = q
		} else if first.Subresource == q.Subresource {
			first.after = q.after
			writes[q.Object] = first
		}
	}
	return writes
}

// content returns the Content of q.before or q.after, or nil if the request has no such object.
func (q Request) content(body []byte) map[string]any {
	var object map[string]any
	if utiljson.Unmarshal(body, &object) != nil || object == nil {
		return nil
	}
	return Content(&unstructured.Unstructured{Object: object}, q.Subresource)
}

// ValuesAt returns the map at a path, or nil.
func ValuesAt(content map[string]any, field ...string) map[string]any {
	found, _, _ := unstructured.NestedFieldNoCopy(content, field...)
	values, _ := found.(map[string]any)
	return values
}

// maskAllValues replaces every value of two maps with a mask that shows whether it has changed.
func maskAllValues(before, after map[string]any) {
	for key, value := range after {
		if old, had := before[key]; had && !reflect.DeepEqual(old, value) {
			after[key] = credential.ChangedMask
		} else {
			after[key] = credential.Mask
		}
	}
	for key := range before {
		before[key] = credential.Mask
	}
}

// maskCredentials replaces each credential that is recognizable as one with a mask that shows whether it has changed.
func maskCredentials(before, after map[string]any) {
	oldValues := credentialsByPath(before)
	newValues := credentialsByPath(after)
	credential.Replace(before, func(credential.Found) string { return credential.Mask })
	// One field may hold several credentials, as a configuration file does. Two of them may even change places.
	nextIndex := map[string]int{}
	credential.Replace(after, func(found credential.Found) string {
		old := oldValues[found.Path]
		i := nextIndex[found.Path]
		nextIndex[found.Path]++
		differsInPlace := len(old) == len(newValues[found.Path]) && old[i] != found.Value
		isNewValue := len(old) > 0 && !slices.Contains(old, found.Value)
		if differsInPlace || isNewValue {
			return credential.ChangedMask
		}
		return credential.Mask
	})
}

func credentialsByPath(content map[string]any) map[string][]string {
	values := map[string][]string{}
	for _, found := range credential.Find(content) {
		values[found.Path] = append(values[found.Path], found.Value)
	}
	return values
}

func yamlLines(content map[string]any) []string {
	if content == nil {
		return nil
	}
	text, _ := yaml.Marshal(content) // it was decoded from JSON
	return slices.Collect(strings.Lines(string(text)))
}
