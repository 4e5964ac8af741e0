// Package argocd has what both the rules and a plan need to know of Argo CD.
package argocd

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// IgnoreRule names fields that Argo CD does not compare with Git.
type IgnoreRule struct {
	Group                 string   `json:"group"`
	Kind                  string   `json:"kind"`
	Namespace             string   `json:"namespace"`
	Name                  string   `json:"name"`
	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

// Covers reports whether the rule is about an object: see HasIgnoreDifference in util/argo/diff/ignore.go of
// github.com/argoproj/argo-cd.
func (r IgnoreRule) Covers(object kube.Ref) bool {
	isOfGroup, _ := path.Match(r.Group, object.Group) // a malformed pattern matches nothing
	isOfKind, _ := path.Match(r.Kind, object.Kind)
	return isOfGroup && isOfKind && cmp.Or(r.Name, object.Name) == object.Name &&
		cmp.Or(r.Namespace, object.Namespace) == object.Namespace
}

var (
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")
	plainJQPath    = regexp.MustCompile(`^(\.\w+)+$`)
)

// Fields returns the paths of the rule's JSON Pointers, and of those of its jq expressions that only name a field.
func (r IgnoreRule) Fields() [][]string {
	var fields [][]string
	for _, pointer := range r.JSONPointers {
		fields = append(fields, textfmt.Each(strings.Split(pointer, "/")[1:], pointerEscapes.Replace))
	}
	for _, expression := range kube.Filter(r.JQPathExpressions, plainJQPath.MatchString) {
		fields = append(fields, strings.Split(expression, ".")[1:])
	}
	return fields
}
