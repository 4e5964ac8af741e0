package kubectl

import (
	"cmp"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	kubectlutil "k8s.io/kubectl/pkg/util"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file runs kubectl in a twin for kubedry's own ends, on objects that have been read already.

// ServerSide has the flags with which apply takes over the fields that it sets, on the server's side.
var ServerSide = []Flag{{Name: "server-side", Value: "true"}, {Name: "force-conflicts", Value: "true"}}

// StartOnFiles begins a command that takes -f, such as apply, and returns at once.
func StartOnFiles(verb string, files []manifest.File, flags []Flag, cluster Cluster) (*Run, error) {
	flags = slices.Concat([]Flag{{Name: "validate", Value: "false"}}, flags)
	invocation, err := withManifests(Line{Path: []string{verb}, Flags: flags}, files)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(cluster.Config())
	config.Transport = withStrictValidation(config.Transport)
	return start(invocation, config, cluster.Dir(), newTwinFactory)
}

// withStrictValidation has the API server refuse unknown fields, as kubectl does by default. kubectl would first read
// the OpenAPI document of each API group, to learn that the server can do so. With large CRDs that takes seconds.
func withStrictValidation(next http.RoundTripper) http.RoundTripper {
	return kube.ReplaceParameter(next, "fieldValidation", metav1.FieldValidationStrict)
}

// FitsLastApplied reports whether the API server takes an object with the annotation that kubectl apply gives it.
func FitsLastApplied(object *unstructured.Unstructured) bool {
	annotated := object.DeepCopy()
	annotated.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)) // kubectl fills it in
	if err := kubectlutil.CreateApplyAnnotation(annotated, unstructured.UnstructuredJSONScheme); err != nil {
		return true // kubectl has the better message
	}
	return validation.ValidateAnnotationsSize(annotated.GetAnnotations()) == nil
}
