package operatorhost

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
)

// apiService is the name of the API server's Service, in the namespace default.
const apiService = "kubernetes"

// newCertificate returns the certificate with which the API is served to programs, and sets h.ca.
// The twin's own would not do, since that is valid from a cluster time that the wall clock may not have reached.
func (h *Host) newCertificate(ctx context.Context) (tls.Certificate, error) {
	service, err := h.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, apiService, metav1.GetOptions{})
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("finding the API's address for operators: %w", err)
	}
	const name = apiService + "." + metav1.NamespaceDefault
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "kube-apiserver"},
		DNSNames:              []string{apiService, name, name + ".svc", name + ".svc." + h.ClusterDomain},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	for _, address := range addressesOf(service.Spec.ClusterIPs, 0) {
		template.IPAddresses = append(template.IPAddresses, address.Addr().AsSlice())
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	h.ca, err = certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
