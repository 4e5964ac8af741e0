package proposal

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func object(apiVersion, kind, name, rest string) string {
	const text = "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: shop}, %s}"
	return fmt.Sprintf(text, apiVersion, kind, name, rest)
}

// deployment has two replicas. The other arguments are entries of its pods' labels, spec and container.
func deployment(name, labels, pod, container string) string {
	const spec = "spec: {replicas: 2, selector: {matchLabels: {app: %s}}, " +
		"template: {metadata: {labels: {app: %[1]s, %s}}, spec: {containers: [{name: main, %s}], %s}}}"
	return object("apps/v1", "Deployment", name, fmt.Sprintf(spec, name, labels, container, pod))
}

func webWith(container string) string { return deployment("web", "", "", container) }

func service(name, selector, port string) string {
	spec := fmt.Sprintf("spec: {selector: {%s}, ports: [{protocol: TCP, %s}]}", selector, port)
	return object("v1", "Service", name, spec)
}

func policy(name, selector string) string {
	spec := fmt.Sprintf("spec: {podSelector: {matchLabels: {%s}}, policyTypes: [Ingress]}", selector)
	return object("networking.k8s.io/v1", "NetworkPolicy", name, spec)
}

func node(name, labels string) string {
	const text = "{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, %s}}}"
	return fmt.Sprintf(text, name, labels)
}

// evidenceOf returns that of a change which writes some objects, given in YAML, into a cluster of others.
func evidenceOf(t *testing.T, before, written []string) *evidence.Evidence {
	objects := map[kube.Ref]metav1.Object{}
	var requests []change.Request
	state := func(texts []string) *observe.State {
		requests = nil
		for _, text := range texts {
			var plain unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(text), &plain); err != nil {
				t.Fatalf("%v: %s", err, text)
			}
			ref := kube.RefOf(&plain)
			requests = append(requests, change.Request{Object: ref, Action: report.Updated})
			if objects[ref] == nil {
				requests[len(requests)-1].Action = report.Created
			}
			objects[ref] = &plain
			if typed, err := scheme.Scheme.New(plain.GroupVersionKind()); err == nil {
				if err := runtime.DefaultUnstructuredConverter.FromUnstructured(plain.Object, typed); err != nil {
					t.Fatal(err)
				}
				objects[ref] = typed.(metav1.Object)
			}
		}
		return observe.NewState(time.Time{}, maps.Values(objects))
	}
	e := &evidence.Evidence{Observation: evidence.Observation{Before: state(before), After: state(written)}}
	e.Change = change.NewRecord(change.Intent{}, requests...)
	e.Twin.UnsafeSysctls = map[string][]string{"tuned-1": {"net.core.*"}, "tuned-2": {"net/core/somaxconn"}}
	return e
}

// describe writes options in short, with a bar between them. It leaves out the path to the pod's spec.
func describe(options []Option) string {
	return strings.Join(textfmt.Each(options, func(o Option) string {
		steps := textfmt.Each(o.Edits, func(edit Edit) string {
			path := strings.TrimPrefix(edit.Path.String(), "spec.template.spec.")
			return strings.TrimSpace(fmt.Sprintf("%s %s %s", edit.Operation, path, edit.Value))
		})
		for _, command := range o.Commands {
			steps = append(steps, fmt.Sprint(command.Verb[0], command.Flags))
		}
		return o.Object.Name + ": " + strings.ReplaceAll(strings.Join(steps, ", "), `"`, "")
	}), " | ")
}

type example struct {
	name            string
	before, written []string
	measure         measure.Measure
	// want is empty if there must be no option.
	want string
}

func run(t *testing.T, examples []example) {
	for _, e := range examples {
		if got := describe(For(evidenceOf(t, e.before, e.written), e.measure)); got != e.want {
			t.Errorf("%s:\n got %s\nwant %s", e.name, got, e.want)
		}
	}
}

func all(texts ...string) []string { return texts }

var (
	web        = kube.KindDeployment.Named("shop", "web")
	webService = kube.KindService.Named("shop", "web")
	webMain    = measure.Container{Workload: web, Name: "main"}
)

func TestWorkloads(t *testing.T) {
	autoscaler := func(most int) string {
		const spec = "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: %d}"
		return object("autoscaling/v2", "HorizontalPodAutoscaler", "auto", fmt.Sprintf(spec, most))
	}
	tuned := all(deployment("web", "", "securityContext: {sysctls: [{name: net.core.somaxconn}]}", ""))
	cpu := measure.SetRequests{Workload: web, Resources: []corev1.ResourceName{corev1.ResourceCPU}}
	limited := func(memory string) []string { return all(webWith("resources: {limits: {memory: " + memory + "}}")) }
	heap := measure.FitHeap{Container: webMain, Heap: 3 << 30}
	const probed = "readinessProbe: {httpGet: {port: 80}}, livenessProbe: {grpc: {port: 80}}, ports: "
	run(t, []example{
		{"a replica", all(webWith("")), nil, measure.AddReplica{Workload: web}, "web: scale[{replicas 3}], rollout[]"},
		{
			"a replica by the autoscaler", all(webWith(""), autoscaler(3)), nil, measure.AddReplica{Workload: web},
			"auto: set spec.minReplicas 3",
		},
		{"no replica past its maximum", all(webWith(""), autoscaler(2)), nil, measure.AddReplica{Workload: web}, ""},
		{
			"the request from before", all(webWith("resources: {requests: {cpu: 2}}")), all(webWith("")), cpu,
			"web: set containers[0].resources.requests.cpu 2",
		},
		{"no request beside a limit", nil, all(webWith("resources: {limits: {cpu: 2}}")), cpu, ""},
		{
			"the label of a pool", all(node("plain", ""), node("tuned-1", "pool: a"), node("tuned-2", "pool: a")),
			tuned, measure.UseNodesWithSysctls{Workload: web}, "web: set nodeSelector.pool a",
		},
		{
			"nodes with no label of their own", all(node("plain", ""), node("tuned-1", ""), node("tuned-2", "")),
			tuned, measure.UseNodesWithSysctls{Workload: web},
			"web: set affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution {nodeSelectorTerms:" +
				"[{matchExpressions:[{key:kubernetes.io/hostname,operator:In,values:[tuned-1,tuned-2]}]}]}",
		},
		{"no node allows it", all(node("plain", "")), tuned, measure.UseNodesWithSysctls{Workload: web}, ""},
		{
			"thousandths of a byte", nil, limited("2000m"), measure.CorrectMemoryUnit{Container: webMain},
			"web: set containers[0].resources.limits.memory 2000Mi",
		},
		{
			"bytes", nil, limited("512"), measure.CorrectMemoryUnit{Container: webMain},
			"web: set containers[0].resources.limits.memory 512Mi",
		},
		{"a larger heap", limited("2Gi"), limited("2Gi"), heap, "web: set containers[0].resources.limits.memory 4Gi"},
		{"a limit that is lowered on purpose", limited("8Gi"), limited("2Gi"), heap, ""},
		{
			"a slow start", nil, all(webWith("livenessProbe: {tcpSocket: {port: 80}}")),
			measure.WaitForStart{Container: webMain},
			"web: set containers[0].startupProbe {tcpSocket:{port:80},failureThreshold:30}",
		},
		{
			"probes follow the port", nil,
			all(webWith(probed + "[{containerPort: 81}, {name: metrics, containerPort: 9}]")),
			measure.MoveProbes{Container: webMain, Port: 80},
			"web: set containers[0].readinessProbe.httpGet.port 81, set containers[0].livenessProbe.grpc.port 81",
		},
		{
			"no guess between two ports", nil, all(webWith(probed + "[{containerPort: 81}, {containerPort: 82}]")),
			measure.MoveProbes{Container: webMain, Port: 80}, "",
		},
		{
			"a subPath", nil, all(webWith("volumeMounts: [{name: v, mountPath: /c, subPath: app.yaml}]")),
			measure.CorrectSubPath{Container: webMain, MountPath: "/c", Files: all("app.yml", "log.yaml")},
			"web: set containers[0].volumeMounts[0].subPath app.yml",
		},
		{
			"a mount with its volume",
			all(deployment("web", "", "volumes: [{name: v}]", "volumeMounts: [{name: v, mountPath: /d}]")),
			all(webWith("")), measure.MountAgain{Container: webMain, MountPath: "/d"},
			"web: append containers[0].volumeMounts {name:v,mountPath:/d}, append volumes {name:v}",
		},
	})
}

func TestServicesAndRoutes(t *testing.T) {
	selecting := func(selector string) string { return service("web", selector, "port: 80") }
	versioned := func(version string) []string {
		return all(deployment("web", "version: "+version, "", ""), selecting("app: web, version: v1"))
	}
	serving := func(port int) string {
		return webWith(fmt.Sprintf("ports: [{name: http, protocol: TCP, containerPort: %d}]", port))
	}
	route := object("gateway.networking.k8s.io/v1", "HTTPRoute", "shop",
		"spec: {rules: [{backendRefs: [{name: other, port: 80}, {name: web, port: 80}]}]}")
	routeRef := kube.KindHTTPRoute.Named("shop", "shop")
	selectPods := measure.SelectPods{Service: webService}
	replace := measure.ReplaceBackend{Route: routeRef, Service: webService}
	port80 := intstr.FromInt32(80)
	run(t, []example{
		{"a slip", versioned("v1"), all(selecting("app: wbe")), selectPods, "web: set spec.selector.app web"},
		{
			"a slip in a key", all(webWith("")), all(selecting("ap: web")), selectPods,
			"web: set spec.selector.app web, remove spec.selector.ap",
		},
		{"a switch to another version", versioned("v1"), all(selecting("app: web, version: v2")), selectPods, ""},
		{"a switch to other pods", versioned("v1"), all(selecting("app: green")), selectPods, ""},
		{
			"the pods' label moves", versioned("v1"), versioned("v2"), selectPods,
			"web: remove spec.selector.version | web: set spec.selector.version v2",
		},
		{
			"the port moves", all(serving(8080), service("web", "app: web", "port: 80, targetPort: 8080")),
			all(serving(9090)), measure.CorrectTargetPorts{Service: webService},
			"web: set spec.ports[0].targetPort http",
		},
		{
			"a backend with a prefix", nil,
			all(route, service("shop-web", "", "port: 80"), service("admin", "", "port: 80")),
			replace, "shop: set spec.rules[0].backendRefs[1].name shop-web",
		},
		{"no unrelated backend", nil, all(route, service("admin", "", "port: 80")), replace, ""},
		{
			"a route follows a port", all(route, selecting("")), all(service("web", "", "port: 81")),
			measure.MatchPort{From: routeRef, Service: webService, Port: port80},
			"shop: set spec.rules[0].backendRefs[1].port 81",
		},
		{
			"a caller keeps its port", all(selecting("")), all(service("web", "", "port: 81, targetPort: 8080")),
			measure.MatchPort{From: web, Service: webService, Port: port80},
			"web: set spec.ports[0].name tcp-81, append spec.ports {name:tcp-80,port:80,targetPort:8080}",
		},
	})
}

func TestNothingIsGrantedThatWasNotLost(t *testing.T) {
	callers := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	caller := &networkingv1.NetworkPolicyPeer{PodSelector: callers}
	anyHost := &networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0"}}
	allow := func(peer *networkingv1.NetworkPolicyPeer, isNew bool) measure.AllowTraffic {
		ports := []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(80))}}
		rule := measure.Rule{Workload: web, Direction: networkingv1.PolicyTypeIngress, Peer: peer, Ports: ports}
		policies := []kube.Ref{kube.KindNetworkPolicy.Named("shop", "all"), kube.KindNetworkPolicy.Named("shop", "own")}
		return measure.AllowTraffic{Policies: policies, Rule: rule, IsNew: isNew}
	}
	open := all(webWith(""), deployment("db", "", "", ""))
	denyAll, own := all(policy("all", "")), all(policy("own", "app: web"))
	const forCaller = ": append spec.ingress {ports:[{port:80}],from:[{podSelector:{matchLabels:{a:b}}}]}"

	binding := all(object("rbac.authorization.k8s.io/v1", "RoleBinding", "b",
		"subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a, namespace: old}]"))
	move := measure.MoveSubject{
		Binding: kube.KindRoleBinding.Named("shop", "b"), Account: kube.KindServiceAccount.Named("old", "a"),
		Namespace: "new",
	}
	run(t, []example{
		{"the narrowest policy", open, slices.Concat(denyAll, own), allow(caller, false), "own" + forCaller},
		{"a policy for pods that were all open", open, denyAll, allow(caller, false), "all" + forCaller},
		{"none that would open other pods", slices.Concat(open, denyAll), denyAll, allow(caller, false), ""},
		{"anyone, as before", open, own, allow(nil, false), "own: append spec.ingress {ports:[{port:80}]}"},
		{"not anyone, where it was some", slices.Concat(open, own), own, allow(nil, false), ""},
		{"never any host", open, own, allow(anyHost, false), ""},
		{"no new caller past an old policy", slices.Concat(open, own), nil, allow(caller, true), ""},
		{"the change's own binding", nil, binding, move, "b: set subjects[1].namespace new"},
		{"not someone else's", binding, nil, move, ""},
	})
}
