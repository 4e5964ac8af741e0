package twin

import (
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Endpoint is a twin's HTTPS port on loopback, and all that a client needs to use it.
type Endpoint struct {
	URL string
	// CA is the certificate to trust, in PEM.
	CA []byte
	// Token is the administrator's bearer token.
	Token string
}

// Kubeconfig returns a kubeconfig with one cluster, one user and one context, which all have the given name.
func (e Endpoint) Kubeconfig(name, namespace string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: e.URL, CertificateAuthorityData: e.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: e.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
	})
}
