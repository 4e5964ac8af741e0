package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	resourcev1 "k8s.io/api/resource/v1"
	migrationv1 "k8s.io/api/storagemigration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

// Each scenario of this file does something that is known to freeze a virtual clock, and then lets time pass.
// If the clock froze, the watchdog would fail the test. docs/architecture.md lists these hazards.

var callsOut = define("calls out", func(ctx context.Context, c *cluster, log logFunc) error {
	if err := c.apply(ctx, "callers.yaml"); err != nil {
		return err
	}
	time.Sleep(time.Minute)
	core := c.client.CoreV1()
	_, err := core.Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named("a")}, metav1.CreateOptions{})
	log("dead webhook: %v", err)
	_, err = core.ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a")}, metav1.CreateOptions{})
	log("webhook by URL: %v", err)
	if err := c.logConversion(ctx, log); err != nil {
		return err
	}
	c.logOpenAPI(ctx, log)
	log("dead API: %v", c.get(ctx, "/apis/dead.acme.test/v1"))
	log("live API: %v", c.get(ctx, "/apis/live.acme.test/v1"))
	log("logs: %v", core.Pods("kube-system").GetLogs("etcd-cp-1", &corev1.PodLogOptions{}).Do(ctx).Error())
	time.Sleep(2 * time.Minute)
	return nil
})

// logConversion creates a Gizmo in one version and reads it in another, which calls its conversion webhook.
func (c *cluster) logConversion(ctx context.Context, log logFunc) error {
	gizmos := schema.GroupVersionResource{Group: "acme.test", Version: "v2", Resource: "gizmos"}
	if err := c.createCustomResource(ctx, gizmos, "Gizmo"); err != nil {
		return err
	}
	gizmos.Version = "v1"
	gizmo, err := dynamic.NewForConfigOrDie(c.Config()).Resource(gizmos).Get(ctx, "a", metav1.GetOptions{})
	if err != nil {
		return err
	}
	log("converted: %s", gizmo.GetAPIVersion())
	return nil
}

// logOpenAPI logs whether the OpenAPI documents have built-in kinds and custom ones.
func (c *cluster) logOpenAPI(ctx context.Context, log logFunc) {
	discovery := c.client.Discovery()
	v2, err := discovery.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(ctx)
	hasBuiltIn := bytes.Contains(v2, []byte("apps.v1.Deployment"))
	hasCustom := bytes.Contains(v2, []byte("v2.Gizmo"))
	log("OpenAPI v2: %t %t %v", hasBuiltIn, hasCustom, err)

	kindsByPath := map[string]string{
		"api/v1":                         "core.v1.Pod",
		"apis/apiregistration.k8s.io/v1": "v1.APIService",
		"apis/acme.test/v2":              "v2.Gizmo",
	}
	for path, kind := range kindsByPath {
		var document []byte
		paths, err := discovery.OpenAPIV3().Paths()
		if paths[path] != nil {
			document, err = paths[path].Schema("application/json")
		}
		log("OpenAPI v3 of %s: %t %v", kind, bytes.Contains(document, []byte(kind)), err)
	}
}

func TestCallsOutOfTheAPIServerStayInside(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, callsOut, twin.Config{}),
		`^dead webhook: .*failed calling webhook.*connection refused`,
		`^webhook by URL: <nil>`,
		`^converted: acme.test/v1$`,
		`^OpenAPI v2: true true <nil>$`,
		`Pod: true <nil>$`,
		`APIService: true <nil>$`,
		`Gizmo: true <nil>$`,
		`^dead API: .*unable to handle`,
		`^live API: <nil>`,
		`^logs: <nil>`,
	)
}

var massLoss = define("mass loss", func(ctx context.Context, c *cluster, log logFunc) error {
	const nodes = 100
	var stops []context.CancelFunc
	for i := range nodes {
		worker := builtin.Nodes(release.Embedded, 0)[1].Node
		worker.Name = fmt.Sprint("extra-", i)
		worker.Spec = corev1.NodeSpec{}
		running, stop := context.WithCancel(ctx)
		stops = append(stops, stop)
		if err := c.fleet.Register(running, kubelet.NodeConfig{Node: worker}); err != nil {
			return err
		}
	}
	// The node controller calls this webhook under its lock.
	if err := c.apply(ctx, "node-webhook.yaml"); err != nil {
		return err
	}
	time.Sleep(30 * time.Second)
	for _, lost := range []int{30, 70, nodes} {
		for _, stop := range stops[:lost] {
			stop()
		}
		time.Sleep(90 * time.Second)
		all, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		log("%d unreachable", len(kube.Filter(all.Items, isUnreachable)))
	}
	return nil
})

func isUnreachable(node corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeUnreachable
	})
}

func TestManyNodesFail(t *testing.T) {
	t.Parallel()
	lines := runScenario(t, massLoss, twin.Config{})
	wantLines(t, lines, `^30 unreachable`, `^70 unreachable`, `^100 unreachable`)
}

var busyQuota = define("busy quota", func(ctx context.Context, c *cluster, log logFunc) error {
	if err := c.apply(ctx, "quota.yaml"); err != nil {
		return err
	}
	time.Sleep(6 * time.Minute) // discovery is at rest by then
	go c.churnConfigMap(ctx)
	time.Sleep(time.Second)
	if err := c.apply(ctx, "counted.yaml"); err != nil {
		return err
	}
	time.Sleep(35 * time.Second)
	quota, err := c.client.CoreV1().ResourceQuotas("default").Get(ctx, "counts", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if used, ok := quota.Status.Used["count/gadgets.acme.test"]; ok {
		log("gadgets counted: %s", &used)
	}
	return nil
})

// churnConfigMap keeps the quota controller's workers busy, and never returns.
func (c *cluster) churnConfigMap(ctx context.Context) {
	configMaps := c.client.CoreV1().ConfigMaps("default")
	for {
		_, _ = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("churn")}, metav1.CreateOptions{})
		_ = configMaps.Delete(ctx, "churn", metav1.DeleteOptions{})
		time.Sleep(50 * time.Millisecond)
	}
}

func TestCRDAppearsWhileQuotaIsBusy(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, busyQuota, twin.Config{}), `^gadgets counted: 0$`)
}

var manyTaintRules = define("many taint rules", func(ctx context.Context, c *cluster, log logFunc) error {
	rules := c.client.ResourceV1().DeviceTaintRules()
	for i := range 100 { // more than the controller's client may send in a burst
		rule := &resourcev1.DeviceTaintRule{ObjectMeta: named(fmt.Sprint("rule-", i))}
		rule.Spec.Taint = resourcev1.DeviceTaint{Key: "acme.test/broken", Effect: resourcev1.DeviceTaintEffectNone}
		if _, err := rules.Create(ctx, rule, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	time.Sleep(30 * time.Second)
	all, err := rules.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	hasNoStatus := func(rule resourcev1.DeviceTaintRule) bool { return len(rule.Status.Conditions) == 0 }
	log("%d have no status", len(kube.Filter(all.Items, hasNoStatus)))
	return nil
})

func TestManyDeviceTaintRules(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, manyTaintRules, twin.Config{}), `^0 have no status$`)
}

var migrations = define("migrations", func(ctx context.Context, c *cluster, log logFunc) error {
	time.Sleep(10 * time.Second) // this is between two of the garbage collector's looks for new kinds
	if err := c.apply(ctx, "unlistable.yaml"); err != nil {
		return err
	}
	time.Sleep(time.Second)
	relics := schema.GroupVersionResource{Group: "acme.test", Version: "v1", Resource: "relics"}
	if err := c.createCustomResource(ctx, relics, "Relic"); err != nil {
		return err
	}
	client := c.client.StoragemigrationV1().StorageVersionMigrations()
	resources := []metav1.GroupResource{{Resource: "configmaps"}, {Group: relics.Group, Resource: relics.Resource}}
	for _, resource := range resources {
		migration := &migrationv1.StorageVersionMigration{ObjectMeta: named(resource.Resource)}
		migration.Spec.Resource = resource
		if _, err := client.Create(ctx, migration, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	// With this status, the migration of relics looks as if it had begun while they could still be listed.
	begun := []byte(`{"status":{"resourceVersion":"1"}}`)
	_, err := client.Patch(ctx, relics.Resource, types.MergePatchType, begun, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	time.Sleep(4 * time.Minute)
	all, err := client.List(ctx, metav1.ListOptions{})
	for _, migration := range all.Items {
		for _, condition := range migration.Status.Conditions {
			log("%s: %s %s", migration.Name, condition.Type, condition.Status)
		}
	}
	return err
})

func TestMigrationOfAKindThatCannotBeListed(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, migrations, twin.Config{}), `^configmaps: Succeeded True$`, `^relics: Failed True$`)
}

var leakedAddress = define("leaked address", func(ctx context.Context, c *cluster, log logFunc) error {
	addresses := c.client.NetworkingV1().IPAddresses()
	if _, err := addresses.Create(ctx, addressOfNoService("10.96.0.78"), metav1.CreateOptions{}); err != nil {
		return err
	}
	time.Sleep(2 * time.Minute)
	for _, name := range []string{"10.96.0.77", "10.96.0.78"} {
		_, err := addresses.Get(ctx, name, metav1.GetOptions{})
		log("%v", err)
	}
	return nil
})

func addressOfNoService(ip string) *networkingv1.IPAddress {
	address := &networkingv1.IPAddress{ObjectMeta: named(ip)}
	address.CreationTimestamp = metav1.Now()
	address.Labels = map[string]string{networkingv1.LabelManagedBy: "ipallocator.k8s.io"}
	address.Spec.ParentRef = &networkingv1.ParentReference{Resource: "services", Namespace: "default", Name: "unread"}
	return address
}

func TestLeakedAddressesAreRemoved(t *testing.T) {
	t.Parallel()
	config := copyOf(t, addressOfNoService("10.96.0.77"))
	wantLines(t, runScenario(t, leakedAddress, config), `77" not found$`, `78" not found$`)
}

var longAgo = define("long ago", func(ctx context.Context, c *cluster, log logFunc) error {
	before := time.Now()
	utilruntime.HandleErrorWithContext(ctx, errors.New("any"), "Logging an error")
	log("an error took %s", time.Since(before))

	// Nobody reads this watch. An idle quarter of an hour would also outlast the keepalives of a connection to etcd.
	stalled, err := c.client.CoordinationV1().Leases("").Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer stalled.Stop()
	time.Sleep(15 * time.Minute)
	log("etcd: %v", c.get(ctx, "/readyz/etcd"))
	version, err := c.client.Discovery().ServerVersion()
	log("%s in %d", version, time.Now().Year())
	return err
})

func TestClockStartsInThePastAndIdles(t *testing.T) {
	t.Parallel()
	module, err := os.ReadFile("../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	required := regexp.MustCompile(`k8s.io/kubernetes (v\S+)`).FindStringSubmatch(string(module))[1]
	wantLines(t, runScenario(t, longAgo, twin.Config{Start: time.Date(2021, 6, 1, 0, 0, 0, 0, time.UTC)}),
		`^an error took 0s$`, `^etcd: <nil>$`, "^"+regexp.QuoteMeta(required)+" in 2021$")
}

var taintConflict = define("taint conflict", func(ctx context.Context, c *cluster, log logFunc) error {
	conflicts := 3
	config := c.Config()
	next := config.Transport
	config.Transport = kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPatch && conflicts > 0 {
			conflicts--
			return &http.Response{StatusCode: http.StatusConflict, Body: http.NoBody}, nil
		}
		return next.RoundTrip(r)
	})
	taint := &corev1.Taint{Key: "k", Effect: corev1.TaintEffectNoSchedule}
	start := time.Now()
	err := controller.AddOrUpdateTaintOnNode(ctx, kubernetes.NewForConfigOrDie(config), "worker-1", taint)
	log("%d conflicts left after %s", conflicts, time.Since(start))
	return err
})

// The node controller calls AddOrUpdateTaintOnNode under a lock.
func TestTaintsAreRetriedWithoutSleeping(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, taintConflict, twin.Config{}), `^0 conflicts left after 0s$`)
}
