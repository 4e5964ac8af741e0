// Package signer issues the certificates of approved CertificateSigningRequests, and authenticates their holders.
//
// It does the work of the controllers in k8s.io/kubernetes/pkg/controller/certificates/signer/signer.go. Those watch
// the authority's files, which would stop the clock.
package signer

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	certificatesapi "k8s.io/kubernetes/pkg/apis/certificates"
	"k8s.io/kubernetes/pkg/controller/certificates"
	"k8s.io/kubernetes/pkg/controller/certificates/authority"
)

// Authority is a cluster's certificate authority.
type Authority struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
}

// Authenticator authenticates a client by a certificate that the authority has signed.
func (a Authority) Authenticator() authenticator.Request {
	verify := x509request.DefaultVerifyOptions()
	verify.Roots = x509.NewCertPool()
	verify.Roots.AddCert(a.Certificate)
	return group.NewAuthenticatedGroupAdder(x509request.New(verify, x509request.CommonNameUserConversion))
}

// Start runs the controller until ctx ends. No certificate lasts for more than longest.
func (a Authority) Start(
	ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory, longest time.Duration,
) {
	handle := func(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
		if !a.answer(csr, longest) {
			return nil
		}
		_, err := client.CertificatesV1().CertificateSigningRequests().UpdateStatus(ctx, csr, metav1.UpdateOptions{})
		return err
	}
	requests := factory.Certificates().V1().CertificateSigningRequests()
	go certificates.NewCertificateController(ctx, "csrsigning", client, requests, handle).Run(ctx, 1)
}

// validators has the check that each of Kubernetes' own signers makes.
var validators = map[string]func(*x509.CertificateRequest, sets.String) error{ //nolint:staticcheck // upstream's type
	certificatesv1.KubeAPIServerClientSignerName:        validateClientCSR,
	certificatesv1.KubeAPIServerClientKubeletSignerName: certificatesapi.ValidateKubeletClientCSR,
	certificatesv1.KubeletServingSignerName:             certificatesapi.ValidateKubeletServingCSR,
}

func validateClientCSR(_ *x509.CertificateRequest, usages sets.String) error { //nolint:staticcheck // upstream's type
	if others := usages.Clone().Delete("digital signature", "key encipherment", "client auth"); others.Len() > 0 {
		return fmt.Errorf("invalid usage for client certificate: %s", others.List()[0])
	}
	if !usages.Has("client auth") {
		return errors.New("missing required usage for client certificate: client auth")
	}
	return nil
}

// answer gives a request its certificate, or else the condition Failed. It reports whether the request was due either.
func (a Authority) answer(csr *certificatesv1.CertificateSigningRequest, longest time.Duration) bool {
	isFailed := certificates.HasTrueCondition(csr, certificatesv1.CertificateFailed)
	if validators[csr.Spec.SignerName] == nil || !certificates.IsCertificateRequestApproved(csr) || isFailed {
		return false
	}
	var err error
	if csr.Status.Certificate, err = a.sign(csr.Spec, longest); err != nil {
		csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
			Type: certificatesv1.CertificateFailed, Status: corev1.ConditionTrue, LastUpdateTime: metav1.Now(),
			Reason: "SignerValidationFailure", Message: err.Error(),
		})
	}
	return true
}

func (a Authority) sign(spec certificatesv1.CertificateSigningRequestSpec, longest time.Duration) ([]byte, error) {
	request, err := certificatesapi.ParseCSR(spec.Request)
	if err != nil {
		return nil, err
	}
	usages := sets.NewString()
	for _, usage := range spec.Usages {
		usages.Insert(string(usage))
	}
	if err := validators[spec.SignerName](request, usages); err != nil {
		return nil, err
	}
	policy := authority.PermissiveSigningPolicy{
		TTL: longest, Usages: spec.Usages, Backdate: 5 * time.Minute, Short: 8 * time.Hour,
	}
	if spec.ExpirationSeconds != nil { // the API allows no less than ten minutes
		policy.TTL = min(longest, time.Duration(*spec.ExpirationSeconds)*time.Second)
	}
	ca := authority.CertificateAuthority{Certificate: a.Certificate, PrivateKey: a.Key}
	der, err := ca.Sign(request.Raw, policy)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), nil
}
