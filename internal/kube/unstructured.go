package kube

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// StringField returns the string at a path in an object, or "" if there is no string there.
func StringField(o *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}
