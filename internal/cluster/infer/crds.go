package infer

import (
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferCRDs adds a CustomResourceDefinition for each custom type that discovery listed and whose own was not read.
func (c *Result) inferCRDs(lists []snapshot.List) {
	var discovered []snapshot.Type
	for _, list := range lists {
		discovered = append(discovered, list.Type)
	}
	for _, gap := range c.Gaps {
		if gap.Resource != "" && gap.Cause != snapshot.Aggregated {
			discovered = append(discovered, gap.Type)
		}
	}
	for _, t := range discovered {
		ref := kube.KindCustomResourceDefinition.Named("", t.GroupResource().String())
		if t.IsCustom() && c.index[ref] == nil {
			c.addImplied(SchemalessCRD(t))
		}
	}
}

// SchemalessCRD returns a CustomResourceDefinition that accepts any object of a type.
func SchemalessCRD(t snapshot.Type) *apiextensionsv1.CustomResourceDefinition {
	anyObject := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: t.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: t.Group,
			Scope: apiextensionsv1.ClusterScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: t.Resource, Kind: t.Kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name:    t.Version,
				Served:  true,
				Storage: true,
				Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anyObject},
				Subresources: &apiextensionsv1.CustomResourceSubresources{
					Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
				},
			}},
		},
	}
	if t.Namespaced {
		crd.Spec.Scope = apiextensionsv1.NamespaceScoped
	}
	// In a group below k8s.io the API server refuses a definition that lacks this annotation: see
	// k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation/validation.go.
	if apihelpers.IsProtectedCommunityGroup(t.Group) {
		crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}
	}
	return crd
}
