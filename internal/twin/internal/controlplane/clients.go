package controlplane

import (
	"context"
	"crypto/subtle"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/rights"
)

const (
	adminName = "kubernetes-admin"
	// inProcessHost is the address in the configuration of clients that call the API server's handler directly.
	inProcessHost = "https://twin.invalid"
	// noRateLimit is the QPS of a client that is never throttled.
	noRateLimit = -1
)

// inProcessUserKey is the context key for the user name of a client inside this process.
// Nothing that arrives over a connection can set it.
type inProcessUserKey struct{}

func inProcessUserOf(ctx context.Context) (name string, ok bool) {
	name, ok = ctx.Value(inProcessUserKey{}).(string)
	return name, ok
}

// isFromComponent reports whether r comes from a controller, the scheduler or a kubelet.
func isFromComponent(r *http.Request) bool {
	name, inProcess := inProcessUserOf(r.Context())
	return inProcess && name != adminName
}

// inProcessAuthenticator authenticates the clients that Config makes.
var inProcessAuthenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
	name, ok := inProcessUserOf(r.Context())
	if !ok {
		return nil, false, nil
	}
	identity := identityOf(name)
	identity.Groups = append(identity.Groups, kube.TwinGroup) // for the audit log only: see hideTwinGroup
	return &authenticator.Response{User: identity}, true, nil
})

// tokenAuthenticator authenticates the bearer of token as a user. An empty token admits nobody.
func tokenAuthenticator(token, user string) authenticator.Request {
	check := func(_ context.Context, given string) (*authenticator.Response, bool, error) {
		if token == "" || subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return nil, false, nil
		}
		return &authenticator.Response{User: identityOf(user)}, true, nil
	}
	return bearertoken.New(authenticator.TokenFunc(check))
}

// Admin returns a client configuration for the cluster's administrator.
func (c *ControlPlane) Admin() *rest.Config { return c.Config(adminName, "kubedry") }

// Config returns a client configuration that can reach this API server and nothing else. It has no rate limit.
func (c *ControlPlane) Config(username, userAgent string) *rest.Config {
	return &rest.Config{
		Host:               inProcessHost,
		UserAgent:          userAgent,
		QPS:                noRateLimit,
		DisableCompression: true,
		ContentConfig:      rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		WarningHandler:     rest.NoWarnings{},
		Transport: memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := context.WithValue(r.Context(), inProcessUserKey{}, username)
			if username != adminName {
				var end context.CancelFunc
				ctx, end = rights.WithComponent(ctx, username)
				defer end()
			}
			c.handler.ServeHTTP(w, r.WithContext(ctx))
		})),
	}
}
