package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// kwokOnLoopback keeps KWOK's servers from listening on all addresses, for which it has no flag.
const kwokOnLoopback = `apiVersion: config.kwok.x-k8s.io/v1alpha1
kind: KwokctlConfiguration
options: {bindAddress: 127.0.0.1}
`

// inKWOK returns how long KWOK takes from nothing until so many pods of some manifests are Ready.
// It returns zero if kwokctl is not on the path.
// KWOK's parts must be on the path too, and none is downloaded.
func inKWOK(b *testing.B, pods int, manifests ...string) time.Duration {
	if _, err := exec.LookPath("kwokctl"); err != nil {
		return 0
	}
	dir := b.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	b.Setenv("KWOK_WORKDIR", dir)
	b.Setenv("KUBECONFIG", kubeconfig)
	config := filepath.Join(dir, "loopback.yaml")
	if err := os.WriteFile(config, []byte(kwokOnLoopback), 0o600); err != nil {
		b.Fatal(err)
	}
	create := []string{
		"create", "cluster", "--config", config, "--runtime=binary", "--disable-qps-limits",
		"--kubeconfig", kubeconfig, "--wait=1m",
	}
	for flag, program := range map[string]string{
		"etcd": "etcd", "kube-apiserver": "kube-apiserver", "kube-controller-manager": "kube-controller-manager",
		"kube-scheduler": "kube-scheduler", "kwok-controller": "kwok",
	} {
		path, err := exec.LookPath(program)
		if err != nil {
			b.Fatal("kwokctl is on the path, and one of its parts is not: ", err)
		}
		create = append(create, "--"+flag+"-binary="+path)
	}
	defer measure(b, "kwokctl", "delete", "cluster")

	began := time.Now()
	measure(b, "kwokctl", create...)
	for _, manifest := range manifests {
		measure(b, "kubectl", "create", "--validate=false", "-f", manifest)
	}
	if err := awaitReady(b.Context(), kubeconfig, pods); err != nil {
		b.Fatal("waiting for KWOK's pods: ", err)
	}
	return time.Since(began)
}

// awaitReady watches only Deployments, so as to add little to the cluster's work.
func awaitReady(ctx context.Context, kubeconfig string, pods int) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	deployments := factory.Apps().V1().Deployments().Informer().GetStore()
	factory.Start(ctx.Done())
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		ready := 0
		for _, d := range deployments.List() {
			ready += int(d.(*appsv1.Deployment).Status.ReadyReplicas)
		}
		return ready >= pods, nil
	})
}
