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
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	resourcev1 "k8s.io/api/resource/v1"
	migrationv1 "k8s.io/api/storagemigration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// Each scenario here does what is known to freeze a virtual clock, and then
// lets time pass. If the clock froze, the watchdog fails the test.

func wantLines(t *testing.T, lines []string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString) {
			t.Errorf("no line matches %q in:\n%s", pattern, strings.Join(lines, "\n"))
		}
	}
}

var callsOut = define("calls out", func(ctx context.Context, c *cluster, log logFunc) error {
	if err := c.apply("callers.yaml"); err != nil {
		return err
	}
	time.Sleep(time.Minute)
	_, err := c.client.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	log("dead webhook: %v", err)
	_, err = c.client.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	log("webhook by URL: %v", err)

	gizmos := func(version string) dynamic.ResourceInterface {
		return dynamic.NewForConfigOrDie(c.Config()).Resource(schema.GroupVersionResource{Group: "acme.test", Version: version, Resource: "gizmos"})
	}
	gizmo := &unstructured.Unstructured{}
	gizmo.SetGroupVersionKind(schema.GroupVersionKind{Group: "acme.test", Version: "v2", Kind: "Gizmo"})
	gizmo.SetName("a")
	if _, err := gizmos("v2").Create(ctx, gizmo, metav1.CreateOptions{}); err != nil {
		return err
	}
	if gizmo, err = gizmos("v1").Get(ctx, "a", metav1.GetOptions{}); err != nil {
		return err
	}
	log("converted: %s", gizmo.GetAPIVersion())

	schemas, err := c.client.Discovery().RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(ctx)
	log("OpenAPI v2: %t %t %v", bytes.Contains(schemas, []byte("apps.v1.Deployment")), bytes.Contains(schemas, []byte("v2.Gizmo")), err)
	for group, kind := range map[string]string{"api/v1": "core.v1.Pod", "apis/apiregistration.k8s.io/v1": "v1.APIService", "apis/acme.test/v2": "v2.Gizmo"} {
		var document []byte
		paths, err := c.client.Discovery().OpenAPIV3().Paths()
		if paths[group] != nil {
			document, err = paths[group].Schema("application/json")
		}
		log("OpenAPI v3 of %s: %t %v", kind, bytes.Contains(document, []byte(kind)), err)
	}
	log("dead API: %v", c.client.Discovery().RESTClient().Get().AbsPath("/apis/dead.acme.test/v1").Do(ctx).Error())
	log("live API: %v", c.client.Discovery().RESTClient().Get().AbsPath("/apis/live.acme.test/v1").Do(ctx).Error())
	log("logs: %v", c.client.CoreV1().Pods("kube-system").GetLogs("etcd-cp-1", &corev1.PodLogOptions{}).Do(ctx).Error())
	time.Sleep(2 * time.Minute)
	return nil
})

func TestCallsOutOfTheAPIServerStayInside(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, callsOut, twin.Config{}),
		`^dead webhook: .*failed calling webhook.*connection refused`, `^webhook by URL: <nil>`, `^converted: acme.test/v1$`,
		`Pod: true <nil>$`, `APIService: true <nil>$`, `Gizmo: true <nil>$`,
		`^OpenAPI v2: true true <nil>$`, `^dead API: .*unable to handle`, `^live API: <nil>`, `^logs: <nil>`)
}

var massLoss = define("mass loss", func(ctx context.Context, c *cluster, log logFunc) error {
	const nodes = 100
	var stops []context.CancelFunc
	for i := range nodes {
		machine := builtin.Nodes(release.Embedded, 0)[1].Node
		machine.Name, machine.Spec = fmt.Sprint("extra-", i), corev1.NodeSpec{}
		running, stop := context.WithCancel(ctx)
		stops = append(stops, stop)
		if err := c.fleet.Register(running, kubelet.NodeConfig{Node: machine}); err != nil {
			return err
		}
	}
	// The node controller calls this webhook under its lock.
	if err := c.apply("node-webhook.yaml"); err != nil {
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
		log("%d unreachable", len(slices.DeleteFunc(all.Items, func(n corev1.Node) bool {
			return !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
		})))
	}
	return nil
})

func TestManyNodesFail(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, massLoss, twin.Config{}), `^30 unreachable`, `^70 unreachable`, `^100 unreachable`)
}

var busyQuota = define("busy quota", func(ctx context.Context, c *cluster, log logFunc) error {
	if err := c.apply("quota.yaml"); err != nil {
		return err
	}
	time.Sleep(6 * time.Minute) // by when discovery is at rest
	go func() {
		for maps := c.client.CoreV1().ConfigMaps("default"); ; time.Sleep(50 * time.Millisecond) {
			_, _ = maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "churn"}}, metav1.CreateOptions{})
			_ = maps.Delete(ctx, "churn", metav1.DeleteOptions{})
		}
	}()
	time.Sleep(time.Second)
	if err := c.apply("counted.yaml"); err != nil {
		return err
	}
	time.Sleep(35 * time.Second)
	quota, err := c.client.CoreV1().ResourceQuotas("default").Get(ctx, "counts", metav1.GetOptions{})
	if used, ok := quota.Status.Used["count/gadgets.acme.test"]; ok {
		log("gadgets counted: %s", &used)
	}
	return err
})

func TestCRDAppearsWhileQuotaIsBusy(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, busyQuota, twin.Config{}), `^gadgets counted: 0$`)
}

var manyTaintRules = define("many taint rules", func(ctx context.Context, c *cluster, log logFunc) error {
	rules := c.client.ResourceV1().DeviceTaintRules()
	for i := range 100 { // more than the controller's client may send in a burst
		rule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("rule-", i)}}
		rule.Spec.Taint = resourcev1.DeviceTaint{Key: "acme.test/broken", Effect: resourcev1.DeviceTaintEffectNone}
		if _, err := rules.Create(ctx, rule, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	time.Sleep(30 * time.Second)
	all, err := rules.List(ctx, metav1.ListOptions{})
	log("%d have no status", len(slices.DeleteFunc(all.Items, func(r resourcev1.DeviceTaintRule) bool { return len(r.Status.Conditions) > 0 })))
	return err
})

func TestManyDeviceTaintRules(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, manyTaintRules, twin.Config{}), `^0 have no status$`)
}

var migrations = define("migrations", func(ctx context.Context, c *cluster, log logFunc) error {
	time.Sleep(10 * time.Second) // which is between two of the garbage collector's looks for new kinds
	if err := c.apply("unlistable.yaml"); err != nil {
		return err
	}
	time.Sleep(time.Second)
	relic := &unstructured.Unstructured{}
	relic.SetGroupVersionKind(schema.GroupVersionKind{Group: "acme.test", Version: "v1", Kind: "Relic"})
	relic.SetName("a")
	relics := relic.GroupVersionKind().GroupVersion().WithResource("relics")
	if _, err := dynamic.NewForConfigOrDie(c.Config()).Resource(relics).Create(ctx, relic, metav1.CreateOptions{}); err != nil {
		return err
	}
	client := c.client.StoragemigrationV1().StorageVersionMigrations()
	for _, resource := range []metav1.GroupResource{{Resource: "configmaps"}, {Group: relics.Group, Resource: relics.Resource}} {
		migration := &migrationv1.StorageVersionMigration{ObjectMeta: metav1.ObjectMeta{Name: resource.Resource}}
		migration.Spec.Resource = resource
		if _, err := client.Create(ctx, migration, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	// It is as if that one had begun while its kind could still be listed.
	if _, err := client.Patch(ctx, relics.Resource, types.MergePatchType, []byte(`{"status":{"resourceVersion":"1"}}`), metav1.PatchOptions{}, "status"); err != nil {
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
	return &networkingv1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{Name: ip, CreationTimestamp: metav1.Now(), Labels: map[string]string{networkingv1.LabelManagedBy: "ipallocator.k8s.io"}},
		Spec:       networkingv1.IPAddressSpec{ParentRef: &networkingv1.ParentReference{Resource: "services", Namespace: "default", Name: "unread"}},
	}
}

func TestLeakedAddressesAreRemoved(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, leakedAddress, copyOf(t, addressOfNoService("10.96.0.77"))), `77" not found$`, `78" not found$`)
}

var longAgo = define("long ago", func(ctx context.Context, c *cluster, log logFunc) error {
	before := time.Now()
	utilruntime.HandleErrorWithContext(ctx, errors.New("any"), "Logging an error")
	log("an error took %s", time.Since(before))

	// Nobody reads this watch. An idle quarter of an hour also outlasts etcd's patience with keepalives.
	stalled, err := c.client.CoordinationV1().Leases("").Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer stalled.Stop()
	time.Sleep(15 * time.Minute)
	log("etcd: %v", c.client.Discovery().RESTClient().Get().AbsPath("/readyz/etcd").Do(ctx).Error())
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

var lockHeldAsleep = define("freeze", func(context.Context, *cluster, logFunc) error {
	var mu sync.Mutex
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			time.Sleep(time.Second)
		})
	}
	both.Wait()
	return nil
})

var crash = define("crash", func(context.Context, *cluster, logFunc) error {
	go panic("a controller's bug")
	select {}
})

func TestAFreezeOrACrashIsNeverAResult(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][2]string{
		lockHeldAsleep: {"clock froze", "sync.(*Mutex).Lock"},
		crash:          {"crashed", "a controller's bug"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := tryScenario(t, name, twin.Config{})
			failure, ok := errors.AsType[*twin.InternalError](err)
			if !ok || !strings.Contains(err.Error(), want[0]) || !strings.Contains(err.Error(), "--real-time") {
				t.Fatalf("got %v, want an internal error that says %q and points to --real-time", err, want[0])
			}
			if diagnostic, err := os.ReadFile(failure.File); err != nil || !strings.Contains(string(diagnostic), want[1]) {
				t.Errorf("the diagnostic file lacks %q: %v", want[1], err)
			}
		})
	}
}

func TestRealTimeGetsPastAFreeze(t *testing.T) {
	t.Parallel()
	runScenario(t, lockHeldAsleep, twin.Config{RealTime: true})
}

var taintConflict = define("taint conflict", func(ctx context.Context, c *cluster, log logFunc) error {
	config, conflicts := c.Config(), 3
	next := config.Transport
	config.Transport = kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPatch && conflicts > 0 {
			conflicts--
			return &http.Response{StatusCode: http.StatusConflict, Body: http.NoBody}, nil
		}
		return next.RoundTrip(r)
	})
	start := time.Now()
	err := controller.AddOrUpdateTaintOnNode(ctx, kubernetes.NewForConfigOrDie(config), "worker-1", &corev1.Taint{Key: "k", Effect: corev1.TaintEffectNoSchedule})
	log("%d conflicts left after %s", conflicts, time.Since(start))
	return err
})

// The node controller makes this call under a lock.
func TestTaintsAreRetriedWithoutSleeping(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, taintConflict, twin.Config{}), `^0 conflicts left after 0s$`)
}
