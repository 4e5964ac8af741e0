package controlplane

import (
	"context"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/restore"
)

// apiServerOptions returns what kube-apiserver would make of the twin's flags.
func (c *ControlPlane) apiServerOptions(ctx context.Context, o Options) (options.CompletedOptions, error) {
	opts := options.NewServerRunOptions()
	if err := parseFlags(opts.Flags(), c.apiServerFlags(o)...); err != nil {
		return options.CompletedOptions{}, err
	}
	if err := configureAudit(opts.Audit, o); err != nil {
		return options.CompletedOptions{}, err
	}
	if err := opts.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return options.CompletedOptions{}, err
	}

	// A certificate from a file would start the file watcher of
	// k8s.io/apiserver/pkg/server/dynamiccertificates/dynamic_serving_content.go.
	certificate, err := dynamiccertificates.NewStaticCertKeyContent("twin", c.pki.caPEM, c.pki.keyPEM)
	if err != nil {
		return options.CompletedOptions{}, err
	}
	opts.SecureServing.Listener = memnet.Listen(6443) // nothing dials it
	opts.SecureServing.ServerCert.CertDirectory = ""
	opts.SecureServing.ServerCert.GeneratedCert = certificate
	// While a file is named, MaybeDefaultWithSelfSignedCerts in k8s.io/apiserver/pkg/server/options/serving.go
	// does not spend an RSA key on a certificate of its own.
	opts.SecureServing.ServerCert.CertKey.CertFile = c.pki.caFile
	completed, err := opts.Complete(ctx)
	if err != nil {
		return options.CompletedOptions{}, err
	}
	completed.SecureServing.ServerCert.CertKey.CertFile = ""
	return completed, nil
}

func (c *ControlPlane) apiServerFlags(o Options) []string {
	reconciler := "lease"
	if len(o.Copy) > 0 {
		reconciler = "none" // the copy has the source's own endpoints
	}
	return []string{
		"--emulated-version=" + release.Minor(o.Version),
		"--endpoint-reconciler-type=" + reconciler,
		"--etcd-servers=http://127.0.0.1:2379", // package etcd answers, and nothing dials this
		"--advertise-address=192.0.2.1",
		"--service-cluster-ip-range=" + strings.Join(restore.ServiceRanges(o.Copy), ","),
		"--allow-privileged",
		// Kubelets are dialled by address, since no name can be resolved.
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
		// The modes and NodeRestriction are as in k8s.io/kubernetes/cmd/kubeadm/app/phases/controlplane/manifests.go.
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=" + strings.Join(append([]string{"NodeRestriction"}, o.AdmissionPlugins...), ","),
		"--anonymous-auth=false",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + c.pki.keyFile,
		"--service-account-signing-key-file=" + c.pki.keyFile,
		// Requests take no cluster time, so there is no overload to manage.
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=0",
		"--max-mutating-requests-inflight=0",
		"--profiling=false",
		// These serve metrics, fairness and machines with many cores.
		"--etcd-count-metric-poll-period=0",
		"--feature-gates=SizeBasedListCostEstimate=false,DetectCacheInconsistency=false," +
			"ConcurrentWatchObjectDecode=false",
	}
}

// parseFlags sets a component's options as its command line would.
func parseFlags(sets cliflag.NamedFlagSets, args ...string) error { return joinFlags(sets).Parse(args) }

func joinFlags(sets cliflag.NamedFlagSets) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, set := range sets.FlagSets {
		flags.AddFlagSet(set)
	}
	return flags
}
