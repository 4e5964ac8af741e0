package diagnose

import (
	"cmp"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// unboundAccounts warns of a workload whose ServiceAccount has a Role of its own name that nothing binds, and no other rights.
func (p Present) unboundAccounts() []symptom {
	unbound, bound := sets.New[kube.Ref](), sets.New[kube.Ref]()
	note := func(namespace string, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		bound.Insert(kube.Ref{Group: rbacv1.GroupName, Kind: role.Kind, Namespace: namespace, Name: role.Name})
		for _, s := range subjects {
			bound.Insert(kube.Ref{Kind: s.Kind, Namespace: cmp.Or(s.Namespace, namespace), Name: s.Name})
		}
	}
	for _, item := range p.Items {
		switch o := item.Object.(type) {
		case *rbacv1.Role:
			unbound.Insert(item.Ref)
		case *rbacv1.RoleBinding:
			note(o.Namespace, o.RoleRef, o.Subjects)
		case *rbacv1.ClusterRoleBinding:
			note("", o.RoleRef, o.Subjects)
		}
	}
	var symptoms []symptom
	for _, w := range p.Workloads {
		account := kube.Ref{Kind: rbacv1.ServiceAccountKind, Namespace: w.Object.Namespace, Name: w.Template.Spec.ServiceAccountName}
		role := kube.KindRole.Named(account.Namespace, account.Name)
		if w.Ready == 0 || !unbound.Has(role) || bound.HasAny(role, account) || p.Gaps.MayHide(kube.KindRoleBinding, role.Namespace) || p.Gaps.MayHide(kube.KindClusterRoleBinding, "") {
			continue
		}
		symptoms = append(symptoms, own(cause{
			chain: chainOf(w.Object, account), message: fmt.Sprintf("no RoleBinding names it, and none binds %s", role),
			fix: command("create", kube.KindRoleBinding.Named(role.Namespace, role.Name),
				fmt.Sprintf("--role=%s --serviceaccount=%s:%s", textfmt.ShellWord(role.Name), account.Namespace, account.Name)),
		}.explain(report.Finding{Code: report.Latent, Severity: report.Warning, Object: w.Object, Summary: "The API will refuse it what its Role was meant to allow."})))
	}
	return symptoms
}
