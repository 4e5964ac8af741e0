package why

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// resolve finds the object that q names. Of two kinds with one name, Kubernetes' own comes first.
func (q Question) resolve(cluster *infer.Result, namespace string) (kube.Ref, error) {
	if q.Type == "" {
		if q.Namespace == "" {
			return kube.Ref{}, nil
		}
		q.Type, q.Name = "namespace", q.Namespace
	}
	typeName := expandShortName(cluster, strings.ToLower(q.Type))
	var found *snapshot.Object
	var elsewhere []string
	for _, o := range cluster.Objects {
		if o.Value.GetName() != q.Name || !o.Type.MatchesName(typeName) {
			continue
		}
		if in := o.Value.GetNamespace(); in != "" && in != namespace {
			elsewhere = append(elsewhere, in)
		} else if found == nil || found.Type.IsCustom() {
			found = &o
		}
	}
	if found != nil {
		return found.Ref(), nil
	}
	if len(elsewhere) > 0 {
		return kube.Ref{}, fmt.Errorf("there is no %s %q in the namespace %s; -n finds one in %s",
			q.Type, q.Name, namespace, textfmt.Some(elsewhere, 3))
	}
	for _, gap := range cluster.Gaps {
		if gap.MatchesName(typeName) && !slices.Contains(gap.ReadIn, namespace) {
			return kube.Ref{}, fmt.Errorf("%s %q was not found. %s", q.Type, q.Name, gap)
		}
	}
	return kube.Ref{}, fmt.Errorf("there is no %s %q", q.Type, q.Name)
}

// expandShortName replaces a CRD's short name at the start of a type's name with its plural.
// Kubernetes' own short names come first.
func expandShortName(cluster *infer.Result, typeName string) string {
	short, _, _ := strings.Cut(typeName, ".")
	if snapshot.IsShortName(short) {
		return typeName
	}
	for _, crd := range snapshot.All[*apiextensionsv1.CustomResourceDefinition](cluster.Objects) {
		if slices.Contains(crd.Spec.Names.ShortNames, short) {
			return crd.Spec.Names.Plural + strings.TrimPrefix(typeName, short)
		}
	}
	return typeName
}
