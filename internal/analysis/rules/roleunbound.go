package rules

import (
	"cmp"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "roleunbound",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.Latent},
		Findings: unboundRoles,
	})
}

// unboundRoles warns of a running workload whose ServiceAccount is in no binding, beside a Role that is in none either.
// The API does not say which Role was meant for which account, so this goes by the convention that they share a name.
func unboundRoles(e *evidence.Case) []Finding {
	if e.Gaps.MayHide(kube.KindClusterRoleBinding, "") {
		return nil
	}
	var findings []Finding
	bound := namedInBindings(e)
	for _, w := range e.After.Workloads {
		account := kube.KindServiceAccount.Named(w.Object.Namespace, w.Template.Spec.ServiceAccountName)
		role := kube.KindRole.Named(account.Namespace, account.Name)
		_, roleExists := e.ItemAfter(role)
		unbound := !bound.HasAny(role, account) && !e.Gaps.MayHide(kube.KindRoleBinding, role.Namespace)
		if w.Ready == 0 || !roleExists || !unbound {
			continue
		}
		bind := cause.Command{
			Verb:   "create",
			Object: kube.KindRoleBinding.Named(role.Namespace, role.Name),
			Flags: fmt.Sprintf("--role=%s --serviceaccount=%s:%s",
				textfmt.ShellWord(role.Name), account.Namespace, account.Name),
		}
		findings = append(findings, Finding{
			Code:    report.Latent,
			Warning: true,
			Object:  w.Object,
			Summary: "The API will refuse it what its Role was meant to allow.",
			Cause: cause.Cause{
				Chain:   cause.Chain(w.Object, account),
				Message: fmt.Sprintf("no RoleBinding names it, and none binds %s", role),
				Remedy:  cause.Remedy{Command: bind},
			},
		})
	}
	return findings
}

// namedInBindings returns the roles and the subjects of all RoleBindings and ClusterRoleBindings.
func namedInBindings(e *evidence.Case) sets.Set[kube.Ref] {
	named := sets.New[kube.Ref]()
	add := func(namespace string, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		named.Insert(kube.Ref{Group: rbacv1.GroupName, Kind: role.Kind, Namespace: namespace, Name: role.Name})
		for _, subject := range subjects {
			named.Insert(kube.Kind{Kind: subject.Kind}.Named(cmp.Or(subject.Namespace, namespace), subject.Name))
		}
	}
	for _, item := range e.ItemsAfter {
		switch binding := item.Object.(type) {
		case *rbacv1.RoleBinding:
			add(binding.Namespace, binding.RoleRef, binding.Subjects)
		case *rbacv1.ClusterRoleBinding:
			add("", binding.RoleRef, binding.Subjects)
		}
	}
	return named
}
