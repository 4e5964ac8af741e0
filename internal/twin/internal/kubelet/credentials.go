package kubelet

import (
	"context"
	"fmt"

	"github.com/kubedry/kubedry/internal/twin/internal/component"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// These are the paths at which kubeadm keeps a kubelet's credentials.
const (
	credentialsFile       = "/etc/kubernetes/kubelet.conf"
	bootstrapFile         = "/etc/kubernetes/bootstrap-kubelet.conf"
	clientCertificateFile = "/var/lib/kubelet/pki/kubelet-client-current.pem"
)

// writeCredentials writes the kubelet's kubeconfig, and a text that stands in for its certificate.
func (k *kubelet) writeCredentials() {
	kubeconfig := component.Kubeconfig(k.fleet.apiServerURL(), "system:node:"+k.name, clientCertificateFile)
	k.host.Root.Put(credentialsFile, vfs.NewFile(kubeconfig, 0o600))
	k.host.Root.Put(clientCertificateFile, vfs.NewFile(component.StandIn(clientCertificateFile), 0o600))
}

// readCredentials returns the server of the kubelet's kubeconfig. If the kubeconfig or its certificate is of no use, a
// real kubelet turns to its bootstrap kubeconfig, which kubeadm has removed. This mirrors LoadClientConfig in
// k8s.io/kubernetes/pkg/kubelet/certificate/bootstrap/bootstrap.go.
func (k *kubelet) readCredentials(kubeconfig string) (server string, err error) {
	read := k.host.System.Files.ReadFile
	server, user, err := component.LoadKubeconfig(kubeconfig, read)
	for _, file := range []string{user.ClientCertificate, user.ClientKey} {
		if err != nil {
			break
		}
		if why := component.CheckKeyMaterial(file, clientCertificateFile, read); why != nil {
			err = fmt.Errorf("invalid configuration: unable to read client-cert %s due to %w", file, why)
		}
	}
	if err != nil {
		k.logf(`"Unhandled Error" err=%q`,
			fmt.Sprintf("unable to read existing bootstrap client config from %s: %v", kubeconfig, err))
		return "", fmt.Errorf("unable to load bootstrap kubeconfig: stat %s: no such file or directory", bootstrapFile)
	}
	return server, nil
}

// failToConnect is all that a kubelet does whose kubeconfig leads nowhere, until ctx ends.
func (k *kubelet) failToConnect(ctx context.Context, server string) {
	for {
		k.logf(`"Unable to register node with API server" err=%q node=%q`, connectionRefused(server), k.name)
		if !sleep(ctx, LeasePeriod) {
			return
		}
	}
}
