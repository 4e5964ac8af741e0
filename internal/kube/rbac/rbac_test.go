package rbac

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyAnExplicitRuleMakesAnOperator(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	caches := schema.GroupResource{Group: "acme.test", Resource: "caches"}
	for name, test := range map[string]struct {
		group, resource, verb string
		asked                 schema.GroupResource
		want                  bool
	}{
		"the resource and the verb":    {"", "pods", "update", pods, true},
		"every verb":                   {"", "pods", "*", pods, true},
		"another verb":                 {"", "pods", "get", pods, false},
		"all of its own group":         {"acme.test", "*", "*", caches, true},
		"all of the core group":        {"", "*", "*", pods, false},
		"everything, as cluster-admin": {"*", "*", "*", caches, false},
	} {
		rule := rbacv1.PolicyRule{
			APIGroups: []string{test.group}, Resources: []string{test.resource}, Verbs: []string{test.verb},
		}
		if got := grants(rule, test.asked, []string{"update", "patch"}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
