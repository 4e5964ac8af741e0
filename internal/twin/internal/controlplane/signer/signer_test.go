package signer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509/pkix"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
)

func newAuthority() Authority {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca, _ := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "kubernetes"}, key)
	return Authority{ca, key}
}

func TestIssuedCertificateLogsInUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := newAuthority()
		request, err := certutil.MakeCSR(newAuthority().Key,
			&pkix.Name{CommonName: "ada", Organization: []string{"builders"}}, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		csr := &certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth}, ExpirationSeconds: new(int32(3600)),
		}}
		const year = 365 * 24 * time.Hour
		if authority.answer(csr, year) {
			t.Error("a request that is not approved gets an answer")
		}
		csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: "Approved", Status: "True"}}
		forServer := csr.DeepCopy()
		forServer.Spec.Usages = append(forServer.Spec.Usages, certificatesv1.UsageServerAuth)
		authority.answer(forServer, year)
		if got := forServer.Status; len(got.Certificate) > 0 || got.Conditions[1].Type != "Failed" {
			t.Errorf("a request with a wrong usage has the status %+v", got)
		}

		authority.answer(csr, year)
		chain, err := certutil.ParseCertsPEM(csr.Status.Certificate)
		if err != nil {
			t.Fatal(err)
		}
		logsIn := func(a Authority) bool {
			call := &http.Request{TLS: &tls.ConnectionState{PeerCertificates: chain}}
			who, ok, _ := a.Authenticator().AuthenticateRequest(call)
			return ok && who.User.GetName() == "ada" &&
				slices.Equal(who.User.GetGroups(), []string{"builders", "system:authenticated"})
		}
		if own, other := logsIn(authority), logsIn(newAuthority()); !own || other {
			t.Errorf("the certificate logs in to its cluster: %t, and to another: %t", own, other)
		}
		time.Sleep(2 * time.Hour)
		if logsIn(authority) {
			t.Error("an expired certificate logs in")
		}
	})
}
