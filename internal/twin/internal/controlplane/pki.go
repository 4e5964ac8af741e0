package controlplane

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/signer"
)

// pki is the twin's certificate authority. Its one key also signs tokens and serves TLS,
// since it protects nothing beyond this process.
type pki struct {
	key             crypto.Signer
	ca              *x509.Certificate
	keyPEM, caPEM   []byte
	keyFile, caFile string // for upstream options that take only a path
}

func newPKI(dir string) (*pki, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	p := &pki{key: key, keyFile: filepath.Join(dir, "ca.key"), caFile: filepath.Join(dir, "ca.crt")}
	p.ca, err = certutil.NewSelfSignedCACert(certutil.Config{CommonName: "kubernetes"}, key)
	if err != nil {
		return nil, err
	}
	p.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	p.caPEM, err = certutil.EncodeCertificates(p.ca)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(p.keyFile, p.keyPEM, 0o600); err != nil {
		return nil, err
	}
	return p, os.WriteFile(p.caFile, p.caPEM, 0o600)
}

func (p *pki) authority() signer.Authority { return signer.Authority{Certificate: p.ca, Key: p.key} }

// CABundle returns the certificate of the twin's certificate authority, in PEM.
func (c *ControlPlane) CABundle() []byte { return c.pki.caPEM }

// ServingCertificate returns a certificate for host that is signed by the authority of CABundle.
func (c *ControlPlane) ServingCertificate(host string) (*tls.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "twin"},
		DNSNames:    []string{host},
		NotBefore:   c.pki.ca.NotBefore,
		NotAfter:    c.pki.ca.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, c.pki.ca, c.pki.key.Public(), c.pki.key)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %s: %w", host, err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: c.pki.key}, nil
}
