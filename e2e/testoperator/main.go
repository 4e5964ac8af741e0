// Command testoperator is an ordinary operator for the tests to run. It manages the kind Cache, and has leader
// election, a finalizer and all three kinds of webhook. Its manifests are in ../testdata/operator.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	v1 "github.com/kubedry/kubedry/e2e/testoperator/api/v1"
	"github.com/kubedry/kubedry/e2e/testoperator/api/v1alpha1"
)

var (
	namespace    = flag.String("namespace", "cache-system", "the namespace of the operator's lease and limits")
	leaderElect  = flag.Bool("leader-elect", false, "reconcile only while holding the lease")
	probeAddress = flag.String("health-probe-bind-address", ":8081", "the address of /healthz and /readyz")
	webhookHost  = flag.String("webhook-host", "", "the address of the webhooks (default: every address)")
	webhookPort  = flag.Int("webhook-port", webhook.DefaultPort, "the port of the webhooks")
	certDir      = flag.String("webhook-cert-path", "", "the directory of tls.crt and tls.key, if not the usual one")
	requiredURL  = flag.String("require-url", "", "exit at the start if this URL cannot be fetched")
)

func init() {
	v1.AddToScheme(scheme.Scheme)
	v1alpha1.AddToScheme(scheme.Scheme)
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		ctrl.Log.Error(err, "The operator cannot run")
		os.Exit(1)
	}
}

func run() error {
	version := os.Getenv("OPERATOR_VERSION")
	ctrl.Log.Info("Starting the cache operator", "version", version)
	if *requiredURL != "" {
		if err := fetch(*requiredURL); err != nil {
			return err
		}
	}
	webhooks := webhook.NewServer(webhook.Options{Host: *webhookHost, Port: *webhookPort, CertDir: *certDir})
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		LeaderElection:          *leaderElect,
		LeaderElectionID:        "cache-operator",
		LeaderElectionNamespace: *namespace,
		HealthProbeBindAddress:  *probeAddress,
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		WebhookServer:           webhooks,
		Cache: ctrlcache.Options{ByObject: map[client.Object]ctrlcache.ByObject{
			&corev1.ConfigMap{}: {Namespaces: map[string]ctrlcache.Config{*namespace: {}}},
		}},
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		setUpController(manager, version),
		setUpWebhooks(manager, *namespace),
		manager.AddHealthzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("webhooks", webhooks.StartedChecker()),
	)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func fetch(url string) error {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return nil
}
