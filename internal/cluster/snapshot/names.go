package snapshot

import (
	"cmp"
	"slices"
	"strings"
)

// shortNames has kubectl's for the usual kinds. A file has no discovery to ask.
var shortNames = map[string]string{
	"po": "pods", "deploy": "deployments", "rs": "replicasets", "sts": "statefulsets", "ds": "daemonsets", "cj": "cronjobs",
	"rc": "replicationcontrollers", "svc": "services", "no": "nodes", "ns": "namespaces", "hpa": "horizontalpodautoscalers",
	"pdb": "poddisruptionbudgets", "pvc": "persistentvolumeclaims", "pv": "persistentvolumes", "cm": "configmaps",
	"sa": "serviceaccounts", "ing": "ingresses", "crd": "customresourcedefinitions",
}

// IsShortName reports whether name is one of those.
func IsShortName(name string) bool { return shortNames[name] != "" }

// MatchesName reports whether kubectl would take a name, such as deploy, Deployment or deployments.apps, to mean t.
func (t Type) MatchesName(name string) bool {
	name, group, _ := strings.Cut(strings.ToLower(name), ".")
	name = cmp.Or(shortNames[name], name)
	return (name == t.Resource || name == strings.ToLower(t.Kind)) && !t.IsMetrics() && slices.Contains([]string{"", t.Group, t.Version + "." + t.Group}, group)
}
