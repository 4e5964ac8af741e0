package ship

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	requestsPerSecond, burst = 50, 100

	pingPause, pingTimeout = time.Second / 2, 5 * time.Second
	// lostAfter is how long a server may be silent, as in a restart, before the change is left unfinished.
	lostAfter = 15 * time.Second
)

// cluster is the real one.
type cluster struct {
	// config has nothing but a Transport, as a twin's does.
	config *rest.Config
	typed  kubernetes.Interface
	client plan.Client
	clock  live.ServerClock
	// silent is set while the server does not answer.
	silent atomic.Bool

	mu       sync.Mutex
	warnings []string
}

// connect gives every request a user agent that is kubectl's, and carries the change's ID.
func connect(given *rest.Config, id string) (*cluster, error) {
	next, err := rest.TransportFor(given)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(given)
	if err != nil {
		return nil, err
	}
	agent := fmt.Sprintf("%s/%s (%s/%s) kubedry/change-%s", kube.KubectlAgent, release.Embedded, goruntime.GOOS, goruntime.GOARCH, id)
	c := &cluster{}
	c.config = &rest.Config{
		Host: server.Scheme + "://" + server.Host, QPS: requestsPerSecond, Burst: burst, WarningHandler: c,
		Transport: kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("User-Agent", agent)
			r.URL.Path, r.URL.RawPath = strings.TrimSuffix(server.Path, "/")+r.URL.Path, "" // a proxy may serve it below a path
			response, err := next.RoundTrip(r)
			if err == nil {
				c.clock.Observe(response)
			}
			return response, err
		}),
	}
	if c.typed, err = kubernetes.NewForConfig(c.config); err != nil {
		return nil, err
	}
	c.client, err = plan.NewClient(c.config)
	return c, err
}

// HandleWarningHeader implements rest.WarningHandler.
func (c *cluster) HandleWarningHeader(_ int, _, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.warnings, text) {
		c.warnings = append(c.warnings, text)
	}
}

// warned returns the server's warnings since the last call.
func (c *cluster) warned() (warnings []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	warnings, c.warnings = c.warnings, nil
	return warnings
}

func (c *cluster) version(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	body, err := c.typed.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Raw()
	var info struct{ GitVersion string }
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	return info.GitVersion, err
}

// answers returns an error if the server does not.
func (c *cluster) answers(ctx context.Context) error {
	if _, err := c.version(ctx); err != nil {
		return fmt.Errorf("the connection is lost: %w", err)
	}
	return nil
}

// tended returns a context that ends when the server has been silent for too long. A watch would only fall quiet.
func (c *cluster) tended(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	heard := time.Now()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := c.answers(ctx)
		if c.silent.Store(err != nil); err == nil {
			heard = time.Now()
		} else if time.Since(heard) >= lostAfter {
			cancel(err)
		}
	}, pingPause)
	return ctx, func() { cancel(nil) }
}

// identify fills in who is at which cluster.
func (c *cluster) identify(ctx context.Context, s *report.Shipment) (err error) {
	if s.Where.Version, err = c.version(ctx); err != nil {
		return fmt.Errorf("%s cannot be reached: %w", textfmt.Place(s.Where.Context, s.Where.Server), err)
	}
	review, err := c.typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		s.Who.User, s.Who.Groups = review.Status.UserInfo.Username, review.Status.UserInfo.Groups
	} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("asking who you are: %w", err)
	}
	var kubelets []string
	if nodes, err := c.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil { // not everyone may
		for _, node := range nodes.Items {
			kubelets = append(kubelets, node.Status.NodeInfo.KubeletVersion)
		}
	}
	s.Where.Skew = release.Skew(s.Where.Version, kubelets)
	return nil
}

// fingerprint returns the first of those namespaces that may be read, and its UID.
func (c *cluster) fingerprint(ctx context.Context, namespaces ...string) (name, uid string, err error) {
	for _, name := range namespaces {
		namespace, err := c.typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			return name, string(namespace.UID), nil
		} else if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return "", "", err
		}
	}
	return "", "", nil
}
