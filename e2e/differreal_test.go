package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// sharedNodes is how many nodes are no scenario's own.
const sharedNodes = 2

func realConfig() *rest.Config {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	transport := must(rest.TransportFor(config))
	return &rest.Config{Host: config.Host, QPS: -1, WarningHandler: rest.NoWarnings{}, Transport: transport}
}

func newInformers(config *rest.Config) informers.SharedInformerFactory {
	return informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
}

func realKubectl(namespace string, stdin []byte, args ...string) {
	cmd := exec.Command("kubectl", append(args, "--namespace", namespace)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), os.Stderr
	cmdutil.CheckErr(cmd.Run())
}

// prefersOwnNode is a patch for web.
const prefersOwnNode = `{"spec": {"template": {"spec": {
	"tolerations": [
		{"key": "owner", "value": %[1]q},
		{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "operator": "Exists", "tolerationSeconds": 20}
	],
	"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
		{"weight": 100, "preference": {"matchExpressions": [
			{"key": "kubernetes.io/hostname", "operator": "In", "values": [%[1]q]}]}}]}}}}}}`

// assignNodes gives a node to each scenario that needs its own, and taints that node to keep the others off it.
func (all suite) assignNodes() {
	last := sharedNodes
	for i, s := range all.Scenarios {
		if s.OwnNode {
			last++
			node := fmt.Sprint("node-", last)
			all.Scenarios[i].node = node
			realKubectl(s.Name, nil, "taint", "node", node, "owner="+node+":NoSchedule")
		}
	}
}

// setUp makes a scenario's own objects, and waits until its view of the cluster is rolled out.
func (all suite) setUp(ctx context.Context, s scenario, view *rest.Config) error {
	web, patches := all.Web, [][]byte{s.Web}
	if s.OwnNode {
		patches = append(patches, fmt.Appendf(nil, prefersOwnNode, s.node))
	}
	for _, patch := range patches {
		if patch != nil {
			web = must(strategicpatch.StrategicMergePatch(web, patch, appsv1.Deployment{}))
		}
	}
	const start = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}
		{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}`
	objects := s.stream(slices.Concat([]json.RawMessage{fmt.Appendf(nil, start, s.Name)}, all.Always, s.Given))
	objects = append(objects, web...)
	realKubectl(s.Name, objects, "apply", "--server-side", "-f", "-")
	if all.Operator {
		realKubectl(s.Name, nil, "wait", "caches", "--all", "--for=condition=Ready", "--timeout=4m")
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	observer := must(observe.Start(ctx, view, newInformers(view)))
	rollingOut := func(w *observe.Workload) bool { return !w.RolledOut }
	allRolledOut := func(context.Context) (bool, error) {
		return !slices.ContainsFunc(observer.State().Workloads, rollingOut), nil
	}
	return wait.PollUntilContextTimeout(ctx, 3*time.Second, 4*time.Minute, false, allRolledOut)
}

// viewOf returns the real cluster without the namespaces and nodes of the other scenarios.
func (all suite) viewOf(own scenario) *realTwin {
	config := realConfig()
	view := listFilter{next: config.Transport, namespaced: sets.New[string]()}
	for _, s := range all.Scenarios {
		if s.Name != own.Name {
			view.namespaces = append(view.namespaces, s.Name)
			view.nodes = append(view.nodes, cmp.Or(s.node, "none"))
		}
	}
	client := kubernetes.NewForConfigOrDie(config)
	for _, list := range must(client.Discovery().ServerPreferredNamespacedResources()) {
		for _, r := range list.APIResources {
			view.namespaced.Insert(r.Name)
		}
	}
	config.Transport = view
	return &realTwin{config: config, informers: newInformers(config)}
}

// listFilter takes some namespaces and nodes out of every list and watch.
type listFilter struct {
	next              http.RoundTripper
	namespaced        sets.Set[string]
	namespaces, nodes []string
}

func (b listFilter) RoundTrip(r *http.Request) (*http.Response, error) {
	field, hidden := "metadata.name", b.namespaces
	switch resource := path.Base(r.URL.Path); {
	case r.Method != http.MethodGet, strings.Contains(r.URL.Path, "/namespaces/"):
		return b.next.RoundTrip(r)
	case resource == "nodes":
		hidden = b.nodes
	case b.namespaced.Has(resource):
		field = "metadata.namespace"
	case resource != "namespaces":
		return b.next.RoundTrip(r)
	}
	query := r.URL.Query()
	terms := query["fieldSelector"]
	for _, name := range hidden {
		terms = append(terms, field+"!="+name)
	}
	query.Set("fieldSelector", strings.Join(terms, ","))
	r = r.Clone(r.Context())
	r.URL.RawQuery = query.Encode()
	return b.next.RoundTrip(r)
}

// realTwin puts a real cluster in a twin's place, so that the very same code makes the change and judges it.
type realTwin struct {
	config    *rest.Config
	informers informers.SharedInformerFactory
}

func (r *realTwin) Config() *rest.Config                       { return r.config }
func (r *realTwin) Informers() informers.SharedInformerFactory { return r.informers }
func (*realTwin) Dir() string                                  { return must(os.MkdirTemp(".", "input")) }
func (*realTwin) Source() source.Source                        { return settled{}.Source() }
func (*realTwin) WebhookAnswers() *dryrun.Answers              { return nil }
func (*realTwin) Gaps() snapshot.Gaps                          { return nil }
func (*realTwin) LeftOut() *leftout.Expanded                   { return nil }
func (*realTwin) Needs() leftout.Needs                         { return leftout.Needs{} }
func (*realTwin) Serving() bool                                { return true }
func (*realTwin) StandIns() standins.Status                    { return standins.Status{} }
func (*realTwin) TakeAssumptions() []report.Assumption         { return nil }
func (*realTwin) TakeCalledWebhooks() []kube.Ref               { return nil }
func (*realTwin) OperatorSettings() operators.Settings         { return operators.Settings{} }
func (*realTwin) OperatorActivities() []operators.Activity     { return nil }
func (*realTwin) SourceLoaded()                                {}
func (*realTwin) IsImagePublic(string) bool                    { return false }
func (*realTwin) TakeImageMoves() []kube.ImageMove             { return nil }
func (*realTwin) SlowPodRejections(*corev1.Pod)                {}
func (*realTwin) PodsCreated() int                             { return 0 }
func (*realTwin) PodLimit() int                                { return math.MaxInt }
func (*realTwin) TakePodsOverMemoryLimit() []*corev1.Pod       { return nil }
func (*realTwin) Denials(context.Context) []rbac.Denial        { return nil }
func (*realTwin) EndForbiddenWatches(context.Context) bool     { return false }
func (*realTwin) SetPhase(string)                              {}
func (*realTwin) Machine(node string) (twin.Machine, error)    { return realKubelet(node), nil }

// NextPodChanges expects only that a container that has been restarted will be again, if its pod allows that.
func (r *realTwin) NextPodChanges() map[types.UID]time.Time {
	next := map[types.UID]time.Time{}
	for _, pod := range must(r.informers.Core().V1().Pods().Lister().List(labels.Everything())) {
		mayRestart := pod.Spec.RestartPolicy != corev1.RestartPolicyNever && pod.Status.Phase != corev1.PodFailed
		if mayRestart && observe.Restarts(pod) > 0 {
			next[pod.UID] = time.Now().Add(time.Second)
		}
	}
	return next
}

func (*realTwin) RunOnNode(node, script string) (string, int, error) {
	script = strings.ReplaceAll(script, fault.DefaultCNIDir, "/run/cluster/"+node+"/cni")
	output, err := exec.Command("sh", "-c", script).CombinedOutput()
	return string(output), 0, err
}

func (*realTwin) RunInPod(*corev1.Pod, string) (string, int, error) {
	return "", 0, errors.New("no scenario may run a script in a real pod")
}

func (*realTwin) StartProgram(context.Context, http.RoundTripper) (twin.RunningProgram, error) {
	return nil, errors.New("no scenario may run a program against the real cluster")
}

func (*realTwin) MaskInProgramOutput([]string) {}

// AwaitOperators does not wait, since a real cluster's time is that of the wall clock already.
func (*realTwin) AwaitOperators(_ context.Context, patience time.Duration) operators.Turn {
	return operators.Turn{Waited: patience}
}

func (*realTwin) InterceptOperators(func(kube.Ref, http.RoundTripper) http.RoundTripper) {}

func (*realTwin) AssumedDependencies() assumptions.Dependencies { return assumptions.Dependencies{} }

func (*realTwin) DeletePodUnchecked(context.Context, *corev1.Pod) error { return errors.ErrUnsupported }

// realKubelet is the kubelet of the node of that name. To the API, a stopped kubelet is a machine that is off.
type realKubelet string

func (k realKubelet) Power(on bool) {
	signal := map[bool]string{true: "-CONT", false: "-STOP"}[on]
	cmdutil.CheckErr(exec.Command("pkill", signal, "--pidfile", "/run/cluster/"+string(k)+"/kubelet.pid").Run())
}

func (realKubelet) Reboot() { panic("no scenario may reboot a real node") }

func (*realTwin) InterceptPods(func(*corev1.Pod, kube.Ref, http.RoundTripper) http.RoundTripper) {}
