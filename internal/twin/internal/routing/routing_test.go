package routing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/informers"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/network"
)

// world is a network with the Services a, b and other/c, whose pods answer with their name and the path. The Service
// empty has no endpoint, and nothing listens at that of closed.
type world struct {
	t *testing.T
	Cluster
	secrets map[string]*corev1.Secret
	planner Planner
	router  *Router
	node    *network.Stack
}

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	decoded := new(T)
	if err := cmp.Or(err, json.Unmarshal(data, decoded)); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		factory := informers.NewSharedInformerFactory(nil, 0)
		objects := network.Watch(factory)
		fabric := network.NewFabric(objects, network.Server{}, false)
		w := &world{t: t, router: NewRouter(fabric, objects), secrets: map[string]*corev1.Secret{}}
		w.planner.IsAsCopied = func(o metav1.Object) bool { return o.GetResourceVersion() == "1" }
		w.planner.RunsForReal = func(*corev1.Pod) bool { return false }
		w.Secret = func(_, name string) *corev1.Secret { return w.secrets[name] }
		w.Namespace = func(string) *corev1.Namespace { return nil }
		w.node = fabric.AddNode("node", []string{"192.0.2.10"}, func() bool { return true })
		for i, path := range []string{"shop/a", "shop/b", "other/c", "shop/empty", "shop/closed"} {
			namespace, name, _ := strings.Cut(path, "/")
			ip := fmt.Sprint("10.0.0.", i+1)
			service := decode[corev1.Service](t, fmt.Sprintf(
				"{metadata: {namespace: %s, name: %s}, spec: {ports: [{name: http, port: 80}]}}", namespace, name))
			slice := decode[discoveryv1.EndpointSlice](t, fmt.Sprintf(`{
				metadata: {namespace: %s, name: %s, labels: {kubernetes.io/service-name: %[2]s}},
				ports: [{name: http, port: 8080}], endpoints: [{addresses: [%s], conditions: {ready: %t}}]}`,
				namespace, name, ip, name != "empty"))
			w.Services = append(w.Services, service)
			_ = factory.Core().V1().Services().Informer().GetStore().Add(service)
			_ = factory.Discovery().V1().EndpointSlices().Informer().GetStore().Add(slice)
			w.node.AddPod(&corev1.Pod{}, []string{ip}).Listen(t.Context(), network.Server{
				Accepts: func(network.Port) bool { return name != "closed" },
				Serve: network.ServeHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					fmt.Fprint(w, name, " ", r.URL.Path, r.Header.Get("Added"))
				})),
			})
		}
		test(w)
	})
}

func (w *world) plan() *Plan {
	plan := w.planner.Plan(w.Cluster)
	w.router.Apply(w.t.Context(), plan)
	return plan
}

func (w *world) ingress(metadata, spec string) *networkingv1.Ingress {
	text := fmt.Sprintf("{metadata: {namespace: shop, %s}, spec: %s}", metadata, spec)
	w.Ingresses = append(w.Ingresses, decode[networkingv1.Ingress](w.t, text))
	return w.Ingresses[len(w.Ingresses)-1]
}

func (w *world) add(list *[]*unstructured.Unstructured, kind, namespace, spec string) {
	*list = append(*list, decode[unstructured.Unstructured](w.t, fmt.Sprintf(
		"{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {namespace: %s, name: n%d}, spec: %s}",
		kind, namespace, len(*list), spec)))
}

func (w *world) route(ip netip.Addr, port int32) (network.Server, error) {
	return network.Client{Stack: w.node, OnGuess: func(string) {}}.Route(ip, network.TCP(port))
}

// get returns the body or the location of the reply to a request such as "host/path Header=value".
func (w *world) get(ip netip.Addr, what string) string {
	server, err := w.route(ip, httpPort)
	if err != nil {
		return err.Error()
	}
	url, header, _ := strings.Cut(what, " ")
	request, _ := http.NewRequest(http.MethodGet, "http://"+url, nil)
	if name, value, ok := strings.Cut(header, "="); ok {
		request.Header.Set(name, value)
	}
	response, err := network.RoundTrip(server.Connect(w.node.IPs[0]), request, 0)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	body, _ := io.ReadAll(response.Body)
	return cmp.Or(response.Header.Get("Location"), strings.TrimSpace(string(body)))
}

func (w *world) want(ip netip.Addr, replies map[string]string) {
	w.t.Helper()
	for what, want := range replies {
		if got := w.get(ip, what); got != want {
			w.t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
}

func to(service, port string) string {
	return fmt.Sprintf("{service: {name: %s, port: {%s}}}", service, port)
}

func path(pathType, path, service string) string {
	return fmt.Sprintf("{pathType: %s, path: %q, backend: %s},", pathType, path, to(service, "number: 80"))
}

func rules(host string, paths ...string) string {
	return fmt.Sprintf("{host: %q, http: {paths: [%s]}},", host, strings.Join(paths, ""))
}

const notFound, unavailable = "404 Not Found", "503 Service Unavailable"

func TestIngressRules(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ingress("name: main", "{rules: ["+
			rules("x.test", path("Prefix", "/api/", "a"), path("Exact", "/api", "b"), path("Prefix", "/api/v2", "b"),
				path("Prefix", "/gone", "gone"), path("Prefix", "/empty", "empty"), path("Prefix", "/closed", "closed"),
				"{pathType: Exact, path: /port, backend: "+to("a", "number: 8080")+"}")+
			rules("*.test", path("Prefix", "/", "b"))+"]}")
		w.ingress("name: rewritten, annotations: {nginx.ingress.kubernetes.io/rewrite-target: /$2}",
			"{rules: ["+rules("re.example", path("ImplementationSpecific", "/app(/|$)(.*)", "a"))+"]}")
		if got := w.plan().Ingresses[0].Status.LoadBalancer.Ingress[0].IP; got != firstAddress.String() {
			t.Errorf("the Ingress gets the address %s", got)
		}
		w.want(firstAddress, map[string]string{
			"x.test/api": "b /api", "X.test:80/api/": "a /api/", "x.test/api/v2/x": "b /api/v2/x",
			"x.test/api/v22": "a /api/v22", "x.test/apis": notFound, "y.test/z": "b /z", "y.y.test/": notFound,
			"x.test/gone": unavailable, "x.test/empty": unavailable, "x.test/port": unavailable,
			"x.test/closed": "502 Bad Gateway", "re.example/App/x": "a /x", "re.example/apple": notFound,
		})
		w.ingress("name: default", "{defaultBackend: "+to("a", "name: http")+"}")
		w.plan()
		w.want(firstAddress, map[string]string{"x.test/apis": "a /apis", "other/": "a /"})
	})
}

func TestIngressClasses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.IngressClasses = append(w.IngressClasses,
			decode[networkingv1.IngressClass](t, "{metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}"))
		pod := decode[corev1.Pod](t, `{metadata: {uid: proxy},
			spec: {containers: [{args: [--class=k8s.io/ingress-nginx], ports: [{containerPort: 80}]}]},
			status: {phase: Running, hostIP: 192.0.2.10, conditions: [{type: Ready, status: "True"}]}}`)
		w.Pods = append(w.Pods, pod)
		stack, log := w.node.AddPod(pod, []string{"10.0.1.1"}), &strings.Builder{}
		stack.Listen(w.t.Context(), w.router.ServerOf(pod, stack, log))
		for _, class := range []string{"nginx", "typo", "", "cloud"} {
			ingress := w.ingress("name: of-"+class, fmt.Sprintf("{ingressClassName: %q, rules: [%s]}",
				class, rules(class+".test", path("Prefix", "/", "a"))))
			if class == "cloud" {
				ingress.ResourceVersion = "1"
				ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "10.9.9.9"}}
			}
		}
		written := w.plan().Ingresses
		if len(written) != 1 || written[0].Name != "of-nginx" ||
			written[0].Status.LoadBalancer.Ingress[0].IP != "192.0.2.10" {
			t.Errorf("these get a status: %v", written)
		}
		w.want(stack.IPs[0], map[string]string{"nginx.test/": "a /", "typo.test/": notFound, ".test/": notFound})
		w.want(netip.MustParseAddr("10.9.9.9"), map[string]string{"cloud.test/": "a /", "nginx.test/": notFound})
		const want = `192.0.2.10 nginx.test "GET /" 200 [shop/a:80 10.0.0.1:8080]`
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, log)
		}

		w.Pods = nil
		if written := w.plan().Ingresses; len(written) > 0 {
			t.Errorf("without their controller, these get a status: %v", written)
		}
	})
}

func TestCertificates(t *testing.T) {
	inWorld(t, func(w *world) {
		chain, key, err := certutil.GenerateSelfSignedCertKey("good.test", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		w.secrets["tls"] = &corev1.Secret{Data: map[string][]byte{"tls.crt": chain, "tls.key": key}}
		w.secrets["junk"] = &corev1.Secret{}
		w.ingress("name: main", `{tls: [{secretName: tls, hosts: [good.test, other.test]},
			{secretName: gone, hosts: [gone.test]}, {secretName: junk, hosts: [junk.test]}]}`)
		if warnings := w.plan().Warnings; len(warnings) != 3 {
			t.Errorf("the warnings are %v", warnings)
		}
		server, _ := w.route(firstAddress, httpsPort)
		check := func(host, want string) {
			if got := fmt.Sprint(server.VerifyCertificate(host)); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", host, got, want)
			}
		}
		check("good.test", "<nil>")
		check("other.test", "no alternative certificate subject name")
		check("gone.test", "self-signed")
		check("junk.test", "self-signed")
		time.Sleep(400 * 24 * time.Hour)
		check("good.test", "expired")
	})
}

// falseConditions returns the reasons of the false conditions in the statuses that a plan writes.
func falseConditions(plan *Plan) string {
	var reasons []string
	for _, object := range plan.Resources {
		var conditions []metav1.Condition
		for _, parent := range statusOf[routeStatus](object).Parents {
			conditions = append(conditions, parent.Conditions...)
		}
		for _, l := range statusOf[gatewayStatus](object).Listeners {
			conditions = append(conditions, l.Conditions...)
		}
		for _, c := range conditions {
			if c.Status == metav1.ConditionFalse {
				reasons = append(reasons, c.Reason)
			}
		}
	}
	return strings.Join(reasons, " ")
}

func TestHTTPRoutes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(&w.Gateways, "Gateway", "shop", `{listeners: [{name: web, port: 80, protocol: HTTP, hostname: "*.test"},
			{name: tls, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: gone}]}}]}`)
		const parent = "parentRefs: [{name: n0, namespace: shop, sectionName: web}]"
		w.add(&w.HTTPRoutes, "HTTPRoute", "shop", `{`+parent+`, hostnames: [x.test], rules: [
			{backendRefs: [{name: a, port: 80}, {name: b, port: 80, weight: 0}]},
			{matches: [{headers: [{name: canary, value: "1"}]}, {queryParams: [{name: v, value: "2"}]}],
				backendRefs: [{name: b, port: 80}]},
			{matches: [{path: {value: /half}}], backendRefs: [{name: a, port: 80, weight: 3}, {name: b, port: 80}]},
			{matches: [{path: {value: /c}}], backendRefs: [{name: c, namespace: other, port: 80}]},
			{matches: [{path: {value: /old}}], filters: [{requestRedirect: {scheme: https}}]},
			{matches: [{path: {value: /v1}}], backendRefs: [{name: a, port: 80}], filters: [
				{urlRewrite: {path: {replacePrefixMatch: /}}},
				{requestHeaderModifier: {add: [{name: added, value: "!"}]}}]}]}`)
		w.add(&w.HTTPRoutes, "HTTPRoute", "shop", `{`+parent+`, hostnames: [x.example]}`)
		w.add(&w.HTTPRoutes, "HTTPRoute", "other", `{`+parent+`, rules: [{backendRefs: [{name: d, port: 80}]}]}`)
		w.add(&w.HTTPRoutes, "HTTPRoute", "shop", `{parentRefs: [{name: n0, port: 81}]}`)
		plan := w.plan()
		const want = "NotAllowedByListeners BackendNotFound RefNotPermitted NoMatchingListenerHostname " +
			"NoMatchingParent InvalidCertificateRef Invalid"
		if got := falseConditions(plan); got != want {
			t.Errorf("the reasons are %s, want %s", got, want)
		}
		w.want(firstAddress, map[string]string{
			"x.test/": "a /", "x.test/ Canary=1": "b /", "x.test/?v=2": "b /", "y.test/": notFound,
			"x.test/c": "500 Internal Server Error", "x.test/old/x": "https://x.test/old/x", "x.test/v1/x": "a /x!",
		})
		if _, err := w.route(firstAddress, httpsPort); err == nil {
			t.Error("a listener with no certificate takes connections")
		}
		replies := map[string]int{}
		for range 400 {
			replies[w.get(firstAddress, "x.test/half")]++
		}
		if a, b := replies["a /half"], replies["b /half"]; a+b != 400 || b == 0 || a < b {
			t.Errorf("the weights 3 and 1 give %v", replies)
		}

		w.HTTPRoutes, w.Gateways = plan.Resources[:4], plan.Resources[4:]
		if again := w.plan().Resources; len(again) > 0 {
			t.Errorf("these are written again: %v", again)
		}
		w.add(&w.ReferenceGrants, "ReferenceGrant", "other",
			"{from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}], to: [{kind: Service}]}")
		w.plan()
		w.want(firstAddress, map[string]string{"x.test/c": "c /c"})
	})
}
