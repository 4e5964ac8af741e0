package controlplane

import (
	"context"
	"crypto/subtle"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

const adminName = "kubernetes-admin"

// caller is the context key for the name of a client inside this process.
// Nothing that arrives over a connection can set it.
type caller struct{}

// inProcessAuthenticator lets such clients do anything, under the name that
// admission policies would see in a real cluster.
var inProcessAuthenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
	name, ok := r.Context().Value(caller{}).(string)
	if !ok {
		return nil, false, nil
	}
	return &authenticator.Response{User: insider(name)}, true, nil
})

func insider(name string) user.Info {
	return &user.DefaultInfo{Name: name, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated, kube.TwinGroup}}
}

// NodeUser returns the name of a node's kubelet.
func NodeUser(node string) string { return "system:node:" + node }

// adminAuthenticator knows one token, unless that is empty.
func adminAuthenticator(token string) authenticator.Request {
	return bearertoken.New(authenticator.TokenFunc(func(_ context.Context, given string) (*authenticator.Response, bool, error) {
		admin := &user.DefaultInfo{Name: adminName, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}
		return &authenticator.Response{User: admin}, token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1, nil
	}))
}

// Admin returns a client configuration for the cluster's administrator.
func (c *ControlPlane) Admin() *rest.Config { return c.Config(adminName, "kubedry") }

// Config returns a client configuration that can reach this API server and
// nothing else. It has no rate limit.
func (c *ControlPlane) Config(username, userAgent string) *rest.Config {
	return &rest.Config{
		Host:               "https://twin.invalid",
		UserAgent:          userAgent,
		QPS:                -1,
		DisableCompression: true,
		ContentConfig:      rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		WarningHandler:     rest.NoWarnings{},
		Transport: memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), caller{}, username)))
		})),
	}
}
