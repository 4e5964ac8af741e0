package snapshot

import (
	"cmp"
	"strings"
)

// shortNames has kubectl's short names for the usual resources. A snapshot has no discovery to ask for them.
var shortNames = map[string]string{
	"cj":     "cronjobs",
	"cm":     "configmaps",
	"crd":    "customresourcedefinitions",
	"deploy": "deployments",
	"ds":     "daemonsets",
	"hpa":    "horizontalpodautoscalers",
	"ing":    "ingresses",
	"no":     "nodes",
	"ns":     "namespaces",
	"pdb":    "poddisruptionbudgets",
	"po":     "pods",
	"pv":     "persistentvolumes",
	"pvc":    "persistentvolumeclaims",
	"rc":     "replicationcontrollers",
	"rs":     "replicasets",
	"sa":     "serviceaccounts",
	"sts":    "statefulsets",
	"svc":    "services",
}

// IsShortName reports whether name is kubectl's short name for one of the usual resources, such as deploy.
func IsShortName(name string) bool { return shortNames[name] != "" }

// MatchesName reports whether kubectl would take a name, such as deploy, Deployment or deployments.apps, to mean t.
func (t Type) MatchesName(name string) bool {
	if t.IsMetrics() { // its resources are also called pods and nodes
		return false
	}
	name, group, _ := strings.Cut(strings.ToLower(name), ".")
	name = cmp.Or(shortNames[name], name)
	groupMatches := group == "" || group == t.Group || group == t.Version+"."+t.Group
	return groupMatches && (name == t.Resource || name == strings.ToLower(t.Kind))
}
