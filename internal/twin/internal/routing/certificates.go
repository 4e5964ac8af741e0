package routing

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
)

// certificate is what a proxy shows to the clients of some hosts.
type certificate struct {
	// hosts has the patterns of those hosts. It is empty for any host.
	hosts []string
	// leaf is nil for a placeholder, which is taken to be valid.
	leaf *x509.Certificate
}

// loadCertificate reads a TLS Secret.
func (c Cluster) loadCertificate(named kube.Ref, hosts []string) (certificate, error) {
	secret := c.Secret(named.Namespace, named.Name)
	if secret == nil {
		return certificate{}, fmt.Errorf("%s does not exist", named)
	}
	chain := secret.Data[corev1.TLSCertKey]
	if bytes.Equal(chain, snapshot.Placeholder(corev1.TLSCertKey)) {
		return certificate{hosts: hosts}, nil
	}
	pair, err := tls.X509KeyPair(chain, secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return certificate{}, fmt.Errorf("%s has no usable certificate and key: %w", named, err)
	}
	return certificate{hosts, pair.Leaf}, nil
}

// verify checks a certificate's names and dates as a client does. It takes the issuer to be trusted.
// Its errors have the words of curl and OpenSSL.
func (c certificate) verify(host string) error {
	switch now := time.Now(); {
	case c.leaf == nil:
		return nil
	case now.After(c.leaf.NotAfter):
		return errors.New("SSL certificate problem: certificate has expired")
	case now.Before(c.leaf.NotBefore):
		return errors.New("SSL certificate problem: certificate is not yet valid")
	case !c.names(host):
		return fmt.Errorf("SSL: no alternative certificate subject name matches target hostname '%s'", host)
	}
	return nil
}

// names reports whether a certificate is for a host. As for curl, the common name counts if there is no other name.
func (c certificate) names(host string) bool {
	if c.leaf == nil || len(c.leaf.DNSNames) == 0 && strings.EqualFold(c.leaf.Subject.CommonName, host) {
		return true
	}
	return c.leaf.VerifyHostname(host) == nil
}

// errDefaultCertificate is what a client makes of the certificate that a proxy shows if it has none for the host.
var errDefaultCertificate = errors.New("SSL certificate problem: self-signed certificate")

// verify returns nil if one of the listener's certificates for a host is valid.
func (l *listener) verify(host string) error {
	err := errDefaultCertificate
	for _, c := range l.certificates {
		isForHost := slices.ContainsFunc(c.hosts, func(pattern string) bool { return gatewayapi.Covers(pattern, host) })
		if len(c.hosts) > 0 && !isForHost {
			continue
		}
		if err = c.verify(host); err == nil {
			break
		}
	}
	return err
}
