package recording

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
)

// Shrink takes out of a recording the namespaces in which nothing happened, such as kube-system in most stories.
// They are most of its size. It leaves the recording as it is if judge then gives another result.
func Shrink[Result any](recording []byte, judge func(*evidence.Evidence) Result) ([]byte, error) {
	var whole, shrunk evidence.Evidence
	if err := json.Unmarshal(recording, &whole); err != nil {
		return nil, err
	}
	if whole.Before == nil {
		return recording, nil
	}
	var document any
	if err := json.Unmarshal(recording, &document); err != nil {
		return nil, err
	}
	data, err := json.Marshal(withoutNamespaces(document, quietNamespaces(&whole)))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &shrunk); err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(judge(&whole), judge(&shrunk)) {
		return recording, nil
	}
	return append(data, '\n'), nil
}

// quietNamespaces returns those in which the change wrote nothing, and whose pods are the same after it.
func quietNamespaces(e *evidence.Evidence) sets.Set[string] {
	quiet := sets.New[string]()
	for _, namespace := range e.Before.Namespaces {
		name := namespace.Name
		if reflect.DeepEqual(observe.InNamespace(e.Before.Pods, name), observe.InNamespace(e.After.Pods, name)) {
			quiet.Insert(name)
		}
	}
	for _, q := range e.Change.Requests() {
		quiet.Delete(q.Object.Namespace, q.Object.Name)
	}
	for _, trial := range e.NextPods.Trials {
		for _, tried := range trial.Tried {
			quiet.Delete(tried.Namespace)
		}
	}
	return quiet
}

// namespacePaths says where an object, an item and an entry of an observe.Map have their namespace.
var namespacePaths = [][]string{
	{"metadata", "namespace"}, {"Ref", "namespace"}, {"Key", "namespace"}, {"Key", "Service", "namespace"},
}

// withoutNamespaces takes all that is in the namespaces out of every list of a decoded JSON document.
func withoutNamespaces(document any, namespaces sets.Set[string]) any {
	isInside := func(element any) bool {
		object, _ := element.(map[string]any)
		return slices.ContainsFunc(namespacePaths, func(path []string) bool {
			namespace, _, _ := unstructured.NestedString(object, path...)
			return namespaces.Has(namespace)
		})
	}
	switch value := document.(type) {
	case []any:
		kept := slices.DeleteFunc(value, isInside)
		for i, element := range kept {
			kept[i] = withoutNamespaces(element, namespaces)
		}
		return kept
	case map[string]any:
		for key, field := range value {
			value[key] = withoutNamespaces(field, namespaces)
		}
	}
	return document
}
