package program

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

// RunThrough is Run for a cluster that only this process can reach. config must have a Transport.
//
// The program gets a proxy on loopback with a token of its own, and none of the cluster's credentials.
// So it reaches that cluster and no other, and only for as long as this call lasts.
func (p *Program) RunThrough(ctx context.Context, config *rest.Config, dir string) (twin.ProgramExit, error) {
	server, err := url.Parse(config.Host)
	if err != nil {
		return twin.ProgramExit{}, err
	}
	certPEM, keyPEM, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return twin.ProgramExit{}, err
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return twin.ProgramExit{}, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return twin.ProgramExit{}, err
	}
	api := twin.Endpoint{URL: "https://" + listener.Addr().String(), CA: certPEM, Token: rand.Text()}
	proxy := &http.Server{
		Handler:   proxyTo(server, config.Transport, api.Token),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	go proxy.ServeTLS(listener, "", "") //nolint:errcheck // it ends when it is closed
	defer proxy.Close()                 //nolint:errcheck // the program has ended
	return p.Run(ctx, api, dir)
}

// proxyTo returns a handler that passes the requests that have the token to a server, by way of transport.
func proxyTo(server *url.URL, transport http.RoundTripper, token string) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Accept-Encoding") // or the transport could not read the answers
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			kube.ReplyError(w, apierrors.NewServiceUnavailable(err.Error()))
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			kube.ReplyError(w, apierrors.NewUnauthorized("the token is not that of this run"))
			return
		}
		proxy.ServeHTTP(w, r)
	})
}
