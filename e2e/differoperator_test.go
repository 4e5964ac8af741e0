package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	cachev1 "github.com/kubedry/kubedry/e2e/testoperator/api/v1"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// TestFidelityWithOperator is the part of the differential suite in which ./testoperator runs: as a pod of the real
// cluster, and in a sandbox of the twin.
func TestFidelityWithOperator(t *testing.T) {
	needRealCluster(t)
	if err := sandbox.Check(t.Context()); err != nil {
		t.Skip(err)
	}
	runScripts(t, "testdata/fidelity/operator")
}

const (
	operatorNamespace = "cache-system"
	operatorName      = "cache-operator"
)

// operatorSettings is what --operator and --operator-image would be for the files that operator-files writes.
func operatorSettings() operators.Settings {
	return operators.Settings{
		Requests: []operators.Request{{Namespace: operatorNamespace, Name: operatorName}},
		Wait:     operators.DefaultWait,
		Offline:  true,
		ImageFiles: map[string]string{
			"example.test/cache-operator:v1": must(filepath.Abs("operator-v1.tar")),
			"example.test/cache-operator:v2": must(filepath.Abs("operator-v2.tar")),
		},
	}
}

// withRealOperator is a real cluster in which the operator runs. Its requests cannot be seen from outside, so the
// rules are told only what it controls, and judge it by the objects and statuses that it leaves.
type withRealOperator struct{ twin.Cluster }

func (withRealOperator) OperatorActivities() []operators.Activity {
	return []operators.Activity{{
		Workload: kube.KindDeployment.Named(operatorNamespace, operatorName),
		Running:  1,
		Controls: []schema.GroupVersionResource{cachev1.GroupVersion.WithResource("caches")},
	}}
}

// installOperator runs the operator in the real cluster, from what operator-files wrote to the working directory.
// The API server and the operator can reach each other until this process ends.
func installOperator(ctx context.Context) error {
	client := kubernetes.NewForConfigOrDie(realConfig())
	for _, node := range must(client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).Items {
		for _, file := range operatorSettings().ImageFiles {
			if err := importImage(node.Name, file); err != nil {
				return err
			}
		}
	}
	realKubectl(operatorNamespace, nil, "apply", "-f", "operator.yaml")
	err := errors.Join(
		serviceProxy{client, metav1.NamespaceDefault, "kubernetes"}.start(ctx),
		serviceProxy{client, operatorNamespace, operatorName}.start(ctx),
	)
	if err != nil {
		return err
	}
	realKubectl(operatorNamespace, nil, "rollout", "status", "deployment", operatorName, "--timeout=4m")
	return nil
}

// importImage gives a "docker save" file to the containerd of a real node, which shares its kubelet's mounts.
func importImage(node, file string) error {
	kubelet := strings.TrimSpace(string(must(os.ReadFile("/run/cluster/" + node + "/kubelet.pid"))))
	archive := must(os.Open(file))
	defer func() { _ = archive.Close() }()
	cmd := exec.Command("nsenter", "--target", kubelet, "--mount", "ctr", "--namespace=k8s.io", "images", "import", "-")
	cmd.Stdin = archive
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("importing %s on %s: %w: %s", file, node, err, output)
	}
	return nil
}
