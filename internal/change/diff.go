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

// Content returns a copy of what people set in o: all but its status and the metadata that the server and controllers keep.
func Content(o *unstructured.Unstructured, subresource string) map[string]any {
	if o == nil {
		return nil
	}
	content := o.DeepCopy().Object
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	for _, counter := range []string{appsv1.DeprecatedTemplateGeneration, deploymentutil.RevisionAnnotation} {
		unstructured.RemoveNestedField(content, "metadata", "annotations", counter)
	}
	if len(ValuesAt(content, "metadata", "annotations")) == 0 {
		unstructured.RemoveNestedField(content, "metadata", "annotations")
	}
	if subresource != "status" {
		delete(content, "status")
	}
	if subresource == "scale" { // a Scale leaves out a zero
		replicas, _, _ := unstructured.NestedInt64(content, "spec", "replicas")
		content["spec"] = map[string]any{"replicas": replicas}
	}
	return content
}

// Diff returns a unified diff of two contents as YAML, in which a Secret has no values and other credentials
// are masked. It alters both contents.
func Diff(before, after map[string]any, secret bool) string {
	maskRepeats := maskContents(before, after, secret)
	diff := difflib.UnifiedDiff{A: lines(before), B: lines(after), Context: 3}
	text, _ := difflib.GetUnifiedDiffString(diff) // writing to memory cannot fail
	return maskRepeats(text)
}

// maskContents replaces the credentials in two contents of one object, and leaves it to be seen which have changed.
// A password may be repeated where nothing says that it is one. The Masker that is returned hides those repeats.
func maskContents(before, after map[string]any, secret bool) Masker {
	for _, content := range []map[string]any{before, after} {
		unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		if len(ValuesAt(content, "metadata", "annotations")) == 0 {
			unstructured.RemoveNestedField(content, "metadata", "annotations")
		}
	}
	if secret {
		// Many tools keep a copy of the values in an annotation.
		for _, field := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
			mask(ValuesAt(before, field...), ValuesAt(after, field...))
		}
	}
	var known credential.Known
	known.Add(credential.Distinctive([]any{before, after})...)
	maskCredentials(before, after)
	return known.MaskValues
}

// maxDiffBytes is how much text the diffs of one report have in all.
const maxDiffBytes = 1 << 20

// Differences returns each change with its diff: from before the command's first write to the object, to after its last.
func (r Record) Differences() []report.Difference {
	first, last := map[kube.Ref]Request{}, map[kube.Ref]Request{}
	for _, q := range r.requests {
		if began, ok := first[q.Object]; q.after != nil && (!ok || began.Subresource == q.Subresource) {
			if last[q.Object] = q; !ok {
				first[q.Object] = q
			}
		}
	}
	var all []report.Difference
	room := maxDiffBytes
	for _, c := range r.Changes() {
		d := report.Difference{Change: c}
		if q, ok := first[c.Object]; ok && room > 0 && q.Action == c.Action {
			text := q.masked(Diff(q.content(q.before), q.content(last[c.Object].after), q.Resource == secrets))
			if room -= len(text); room >= 0 {
				d.Text = text
			}
		}
		all = append(all, d)
	}
	return all
}

func (q Request) content(body []byte) map[string]any {
	var object map[string]any
	if utiljson.Unmarshal(body, &object) != nil || object == nil { // there was none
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

// mask replaces all values, and leaves it to be seen which have changed.
func mask(before, after map[string]any) {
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

// maskCredentials replaces those outside Secrets, and leaves it to be seen which have changed.
func maskCredentials(before, after map[string]any) {
	old, now := credentialsByPath(before), credentialsByPath(after)
	credential.Replace(before, func(credential.Found) string { return credential.Mask })
	passed := map[string]int{}
	credential.Replace(after, func(found credential.Found) string {
		was, i := old[found.Path], passed[found.Path]
		passed[found.Path]++
		// One field may hold several, as a configuration file does. Two of them may even change places.
		if len(was) == len(now[found.Path]) && was[i] != found.Value || len(was) > 0 && !slices.Contains(was, found.Value) {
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

func lines(content map[string]any) []string {
	if content == nil {
		return nil
	}
	text, _ := yaml.Marshal(content) // it was decoded from JSON
	return slices.Collect(strings.Lines(string(text)))
}
