package standin

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsfake "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/fake"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	certutil "k8s.io/client-go/util/cert"
	aggregatorfake "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/fake"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/injection"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
)

func TestMain(m *testing.M) {
	// A default handler would compare the virtual clock with the wall clock, and sleep away the difference.
	utilruntime.ErrorHandlers = nil
	os.Exit(m.Run())
}

// The custom resources that a fakeTwin can hold.
var (
	certificates    = standins.CertManager.Handles[0].WithVersion("v1")
	externalSecrets = standins.ExternalSecrets.Handles[0].WithVersion("v1")
	issuers         = standins.CertManager.Providers[0].WithVersion("v1")
	widgets         = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
)

// copiedVersion is the resource version of an object that is still as it was copied.
const copiedVersion = "1"

// fakeTwin is fake clients, with the stand-ins running on them after start. No controller of Kubernetes runs.
type fakeTwin struct {
	*testing.T
	kube        *fake.Clientset
	crds        *apiextensionsfake.Clientset
	apiServices *aggregatorfake.Clientset
	dynamic     *dynamicfake.FakeDynamicClient
	metadata    *metadatafake.FakeMetadataClient
	// copied, gaps and usage must be set before start.
	copied []snapshot.Object
	gaps   snapshot.Gaps
	usage  []kubelet.PodActivity

	// creates has, by image, what the assumptions file says that it creates.
	creates        map[string][]assumptions.CreatedObject
	programStarted func(*corev1.Pod, *corev1.Container)

	// realPods has the names of the pods whose own programs run. realAnswer, if set, is what their webhooks say.
	realPods   []string
	realAnswer runtime.Object

	assumed assumed.Log
	gateway Gateway
	set     *Set
}

// run calls test on a virtual clock.
func run(t *testing.T, test func(*fakeTwin)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		scheme := runtime.NewScheme()
		if err := metav1.AddMetaToScheme(scheme); err != nil {
			t.Fatal(err)
		}
		listKinds := map[schema.GroupVersionResource]string{
			certificates:    "CertificateList",
			externalSecrets: "ExternalSecretList",
			issuers:         "IssuerList",
			karpenterPools:  "NodePoolList",
			karpenterClaims: "NodeClaimList",
		}
		test(&fakeTwin{
			T:           t,
			kube:        fake.NewSimpleClientset(),
			crds:        apiextensionsfake.NewSimpleClientset(),
			apiServices: aggregatorfake.NewSimpleClientset(),
			dynamic:     dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds),
			metadata:    metadatafake.NewSimpleMetadataClient(scheme),
		})
	})
}

// start runs the stand-ins, but for those that are off.
func (f *fakeTwin) start(off ...string) {
	f.Helper()
	env := Env{
		Clients: Clients{
			Kube: f.kube, CRDs: f.crds, APIServices: f.apiServices, Dynamic: f.dynamic, Metadata: f.metadata,
		},
		Informers:    informers.NewSharedInformerFactory(f.kube, 0),
		ControlPlane: f,
		Nodes: Nodes{
			Usage: func() []kubelet.PodActivity { return f.usage },
			Dial:  func(string) net.Conn { return nil },
			Add:   func(_ context.Context, node *corev1.Node, _ string) error { return f.kube.Tracker().Add(node) },
		},
		Source:    Source{Objects: f.copied, Gaps: f.gaps, Loaded: time.Now(), Revision: 1},
		Real:      f,
		Assumed:   &f.assumed,
		CreatedBy: func(image string) []assumptions.CreatedObject { return f.creates[image] },
	}
	env.Source.Injections = *injection.Learn(f.copied, "")
	env.Nodes.WatchPrograms = func(started func(*corev1.Pod, *corev1.Container)) { f.programStarted = started }
	set, err := Start(f.Context(), env, &f.gateway, off)
	f.check(err)
	f.set = set
	synctest.Wait()
}

func (*fakeTwin) CABundle() []byte { return []byte("the twin's authority") }

var testCertificate = sync.OnceValues(func() (tls.Certificate, error) {
	certificate, key, err := certutil.GenerateSelfSignedCertKey("twin", nil, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
})

func (*fakeTwin) ServingCertificate(string) (*tls.Certificate, error) {
	certificate, err := testCertificate()
	return &certificate, err
}

// WatchAllKinds knows only widgets.
func (f *fakeTwin) WatchAllKinds(ctx context.Context, watch func(meta.RESTMapping, cache.SharedIndexInformer)) {
	informer := metadatainformer.NewSharedInformerFactory(f.metadata, 0).ForResource(widgets).Informer()
	watch(meta.RESTMapping{Resource: widgets, GroupVersionKind: widgets.GroupVersion().WithKind("Widget")}, informer)
	informer.RunWithContext(ctx)
}

func (f *fakeTwin) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// add creates built-in objects, and lets the stand-ins see them.
func (f *fakeTwin) add(objects ...runtime.Object) {
	f.Helper()
	for _, object := range objects {
		f.check(f.kube.Tracker().Add(object))
	}
	synctest.Wait()
}

// wait lets time pass, and the stand-ins finish what is due by then.
func (f *fakeTwin) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// wantUndone checks what the one stand-in that is switched off has left undone.
func (f *fakeTwin) wantUndone(subjects ...string) {
	f.Helper()
	off := f.set.Status().Off
	if len(off) != 1 || !slices.Equal(off[0].Undone, subjects) {
		f.Errorf("the stand-ins that are off are %+v, want one with %q undone", off, subjects)
	}
}

// wantAssumed checks that an assumption has been noted about subject.
func (f *fakeTwin) wantAssumed(subject string) {
	f.Helper()
	assumptions := f.assumed.Take()
	for _, assumption := range assumptions {
		if slices.Contains(assumption.Subjects, subject) {
			return
		}
	}
	f.Errorf("nothing is assumed of %q in %+v", subject, assumptions)
}

// named returns the metadata of an object that has just been created in the namespace shop.
func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: "shop", Name: name, UID: types.UID(name), ResourceVersion: "2", CreationTimestamp: metav1.Now(),
	}
}

// neglected returns the metadata of an object that had been in the source for an hour.
func neglected(name string) metav1.ObjectMeta {
	object := named(name)
	object.ResourceVersion = copiedVersion
	object.CreationTimestamp = metav1.NewTime(time.Now().Add(-time.Hour))
	return object
}

// operatorFor returns a ready pod with the RBAC objects that let it update resource.
func operatorFor(resource schema.GroupResource) []runtime.Object {
	rule := rbacv1.PolicyRule{
		APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: []string{"update"},
	}
	return []runtime.Object{
		&corev1.Pod{
			ObjectMeta: named("operator"),
			Spec:       corev1.PodSpec{ServiceAccountName: "operator"},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}},
		},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "operator"}, Rules: []rbacv1.PolicyRule{rule}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "operator"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "operator"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "shop", Name: "operator"}},
		},
	}
}

// readyDeployment returns a Deployment that has a ready pod, whose container has args.
func readyDeployment(name string, args ...string) *appsv1.Deployment {
	deployment := &appsv1.Deployment{ObjectMeta: named(name), Status: appsv1.DeploymentStatus{ReadyReplicas: 1}}
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Args: args}}
	return deployment
}

func (f *fakeTwin) Runs(pod *corev1.Pod) bool { return slices.Contains(f.realPods, pod.Name) }

func (f *fakeTwin) CallWebhook(backends []kube.Backend, r *http.Request, _ []byte) (*http.Response, error) {
	if f.realAnswer == nil || len(backends) == 0 {
		return nil, operatorhost.ErrNotAnswered
	}
	return kube.JSONResponse(r, http.StatusOK, f.realAnswer)
}
