package controlplane

import (
	"context"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/kubernetes/plugin/pkg/admission/noderestriction"

	"github.com/kubedry/kubedry/internal/kube"
)

const nodeUserPrefix = "system:node:"

// NodeUser returns the user name of a node's kubelet.
func NodeUser(node string) string { return nodeUserPrefix + node }

// identityOf returns a user with the groups that its certificate or its token gives it in a cluster from kubeadm.
func identityOf(name string) *user.DefaultInfo {
	var groups []string
	if namespace, _, err := serviceaccount.SplitUsername(name); err == nil {
		groups = serviceaccount.MakeGroupNames(namespace)
	} else if strings.HasPrefix(name, nodeUserPrefix) {
		groups = []string{user.NodesGroup}
	} else if name == adminName || name == kube.DrillUser {
		groups = []string{user.SystemPrivilegedGroup}
	}
	return &user.DefaultInfo{Name: name, Groups: append(groups, user.AllAuthenticated)}
}

// hideTwinGroup has the API server take kube.TwinGroup off a user once the request is audited and authorized.
// So admission policies and webhooks see only the groups that the user really has.
func hideTwinGroup(config *genericapiserver.Config) {
	withFilters := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		return withFilters(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name, isInProcess := inProcessUserOf(r.Context())
			requester, _ := request.UserFrom(r.Context())
			if isInProcess && slices.Contains(requester.GetGroups(), kube.TwinGroup) { // unless it impersonates
				r = r.WithContext(request.WithUser(r.Context(), identityOf(name)))
			}
			api.ServeHTTP(w, r)
		}), config)
	}
}

// letKubeletsRegister exempts from NodeRestriction the creation of a Node by a simulated kubelet. That Node already has
// the labels that an installer or a cloud controller would add later, and that a real kubelet may not set.
func letKubeletsRegister(o *options.AdmissionOptions) {
	exempt := admission.DecoratorFunc(func(plugin admission.Interface, name string) admission.Interface {
		if name != noderestriction.PluginName {
			return plugin
		}
		return exceptRegistration{plugin.(admission.MutationInterface)}
	})
	o.Decorators = append(admission.Decorators{exempt}, o.Decorators...)
}

type exceptRegistration struct{ admission.MutationInterface }

func (p exceptRegistration) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	createsNode := a.GetOperation() == admission.Create && a.GetResource().GroupResource() == corev1.Resource("nodes")
	if name, _ := inProcessUserOf(ctx); createsNode && name == NodeUser(a.GetName()) {
		return nil
	}
	return p.MutationInterface.Admit(ctx, a, o)
}
