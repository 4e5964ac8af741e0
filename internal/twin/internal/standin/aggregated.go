package standin

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset"
	aggregatorinformers "k8s.io/kube-aggregator/pkg/client/informers/externalversions"

	"github.com/kubedry/kubedry/internal/kube"
)

// serveAggregatedAPIs answers for every APIService whose Service can be reached:
// the metrics API in full, and any other as a server with nothing in it. That
// is enough for discovery, without which no namespace could be deleted.
func serveAggregatedAPIs(ctx context.Context, c Cluster, listener net.Listener, backends *services) error {
	mux := http.NewServeMux()
	startMetrics(ctx, c, mux)
	mux.HandleFunc("GET /apis/{group}/{version}", func(w http.ResponseWriter, r *http.Request) {
		writeResources(w, r.PathValue("group")+"/"+r.PathValue("version"))
	})
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// The connection may be older than the loss of its backend.
			if host := strings.Split(r.TLS.ServerName, "."); len(host) < 2 || !backends.reachable(host[1], host[0], 0) {
				panic(http.ErrAbortHandler)
			}
			mux.ServeHTTP(w, r)
		}),
	}
	go server.Serve(tls.NewListener(listener, &tls.Config{ //nolint:errcheck // it ends with the process
		NextProtos: []string{"h2", "http/1.1"}, // or each availability check would shake hands anew
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return c.Authority.ServingCertificate(hello.ServerName)
		},
	}))
	return injectAuthority(ctx, c)
}

// injectAuthority adds the twin's authority to each APIService that verifies
// its server, as a CA injector would. The stand-in has no other certificate.
func injectAuthority(ctx context.Context, c Cluster) error {
	client, err := aggregator.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	apis := aggregatorinformers.NewSharedInformerFactory(client, 0).Apiregistration().V1().APIServices()
	go apis.Informer().RunWithContext(ctx)
	return react(ctx, 100*time.Millisecond, func(ctx context.Context) error {
		all, err := apis.Lister().List(labels.Everything())
		for _, api := range all {
			if api.Spec.Service == nil || api.Spec.InsecureSkipTLSVerify || bytes.Contains(api.Spec.CABundle, c.Authority.CABundle()) {
				continue
			}
			api = api.DeepCopy()
			api.Spec.CABundle = append(append(api.Spec.CABundle, '\n'), c.Authority.CABundle()...)
			_, failed := client.ApiregistrationV1().APIServices().Update(ctx, api, metav1.UpdateOptions{})
			err = errors.Join(err, failed)
		}
		return err
	}, apis.Informer())
}

func writeResources(w http.ResponseWriter, groupVersion string, resources ...metav1.APIResource) {
	kube.ReplyJSON(w, http.StatusOK, &metav1.APIResourceList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: groupVersion, APIResources: resources,
	})
}

func writeError(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	kube.ReplyJSON(w, int(status.Code), &status)
}
