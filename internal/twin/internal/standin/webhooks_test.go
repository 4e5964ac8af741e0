package standin

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

const backendAddress = "10.96.0.9:443"

// addBackend adds the Service shop/backend, at backendAddress and with a ready endpoint.
func (f *fakeTwin) addBackend() {
	service := &corev1.Service{
		ObjectMeta: named("backend"),
		Spec:       corev1.ServiceSpec{ClusterIP: "10.96.0.9", Ports: []corev1.ServicePort{{Port: 443}}},
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: named("backend"),
		Ports:      []discoveryv1.EndpointPort{{Name: new(""), Port: new(int32(8443))}},
		Endpoints: []discoveryv1.Endpoint{
			{Addresses: []string{"10.244.0.9"}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}},
		},
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: "backend"}
	f.add(service, slice)
}

func (f *fakeTwin) removeEndpoints() {
	f.check(f.kube.DiscoveryV1().EndpointSlices("shop").Delete(f.Context(), "backend", metav1.DeleteOptions{}))
	f.wait(0)
}

// callWebhook sends review to a path of the Service shop/backend, and decodes the reply into review.
func (f *fakeTwin) callWebhook(path string, review runtime.Object) error {
	f.Helper()
	body, err := json.Marshal(review)
	f.check(err)
	request, err := http.NewRequest(http.MethodPost, "https://backend.shop.svc:443"+path, bytes.NewReader(body))
	f.check(err)
	response, err := f.gateway.WebhookService("shop", "backend", 443).RoundTrip(request)
	if err != nil {
		return err
	}
	return errors.Join(json.NewDecoder(response.Body).Decode(review), response.Body.Close())
}

func (f *fakeTwin) creationOf(pod *corev1.Pod) *admissionv1.AdmissionReview {
	raw, err := json.Marshal(pod)
	f.check(err)
	return &admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1beta1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID:       "request",
			Kind:      metav1.GroupVersionKind{Version: "v1", Kind: "Pod"},
			Namespace: "shop",
			Operation: admissionv1.Create,
			Object:    runtime.RawExtension{Raw: raw},
		},
	}
}

func conversionToV2() *apiextensionsv1.ConversionReview {
	return &apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{Kind: "ConversionReview"},
		Request: &apiextensionsv1.ConversionRequest{
			DesiredAPIVersion: "example.com/v2",
			Objects: []runtime.RawExtension{
				{Raw: []byte(`{"apiVersion":"example.com/v1","kind":"Widget","size":3}`)},
			},
		},
	}
}

func TestAWebhookAdmitsWhileItsServiceHasAnEndpoint(t *testing.T) {
	run(t, func(f *fakeTwin) {
		if err := f.callWebhook("/", f.creationOf(&corev1.Pod{})); err != nil {
			f.Errorf("while the twin starts: %v", err)
		}
		f.addBackend()
		f.start()
		review := f.creationOf(&corev1.Pod{})
		f.check(f.callWebhook("/", review))
		response := review.Response
		if !response.Allowed || response.UID != "request" || review.APIVersion != "admission.k8s.io/v1beta1" {
			f.Errorf("the reply is %+v", review)
		}
		f.wantAssumed("Service shop/backend")

		f.removeEndpoints()
		if err := f.callWebhook("/", f.creationOf(&corev1.Pod{})); !errors.Is(err, syscall.ECONNREFUSED) {
			f.Errorf("with no endpoint: %v", err)
		}
	})
}

func TestConversionChangesOnlyTheAPIVersion(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.addBackend()
		f.start()
		review := conversionToV2()
		f.check(f.callWebhook("/", review))
		got := string(review.Response.ConvertedObjects[0].Raw)
		if got != `{"apiVersion":"example.com/v2","kind":"Widget","size":3}` {
			f.Errorf("got %s", got)
		}
	})
}

func TestOneKindOfWebhookSwitchedOff(t *testing.T) {
	for _, off := range []string{standins.AdmissionWebhooks.Name, standins.ConversionWebhooks.Name} {
		run(t, func(f *fakeTwin) {
			f.addBackend()
			f.start(off)
			f.wantUndone()
			results := map[string]error{
				standins.AdmissionWebhooks.Name:  f.callWebhook("/", f.creationOf(&corev1.Pod{})),
				standins.ConversionWebhooks.Name: f.callWebhook("/", conversionToV2()),
			}
			for name, err := range results {
				if errors.Is(err, syscall.ECONNREFUSED) != (name == off) {
					f.Errorf("with %s off, the call for %s gives %v", off, name, err)
				}
			}
			f.wantUndone("a call to Service shop/backend")
		})
	}
}

func TestAMutatingWebhookAddsTheSidecarsOfCopiedPods(t *testing.T) {
	run(t, func(f *fakeTwin) {
		set := &appsv1.ReplicaSet{ObjectMeta: named("web")}
		set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app"}}
		fresh := &corev1.Pod{ObjectMeta: named("web-1"), Spec: set.Spec.Template.Spec}
		fresh.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")),
		}
		injected := fresh.DeepCopy()
		mounts := []corev1.VolumeMount{{Name: "certs"}, {Name: "kube-api-access-abcde"}}
		injected.Spec.Containers = []corev1.Container{
			{Name: "proxy", VolumeMounts: mounts}, {Name: "app"}, {Name: "logs"},
		}
		injected.Spec.Volumes = []corev1.Volume{{Name: "certs"}, {Name: "kube-api-access-abcde"}}
		service := &admissionregistrationv1.ServiceReference{Namespace: "shop", Name: "backend", Path: new("/mutate")}
		newPods := []admissionregistrationv1.RuleWithOperations{{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
			Rule: admissionregistrationv1.Rule{
				APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"},
			},
		}}
		injector := &admissionregistrationv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "injector"},
			Webhooks: []admissionregistrationv1.MutatingWebhook{
				{ClientConfig: admissionregistrationv1.WebhookClientConfig{Service: service}, Rules: newPods},
			},
		}
		f.add(injected, injector)
		f.addBackend()
		f.copied = objectsOf(set, injected, injector)
		f.start()

		patchFor := func(path string, pod *corev1.Pod) []byte {
			review := f.creationOf(pod)
			f.check(f.callWebhook(path, review))
			return review.Response.Patch
		}
		if patchFor("/validate", fresh) != nil || patchFor("/mutate", injected) != nil {
			f.Error("a validating webhook has changed a pod, or a mutating one a pod that lacks nothing")
		}
		var patch []struct{ Value corev1.PodSpec }
		f.check(json.Unmarshal(patchFor("/mutate", fresh), &patch))
		var names []string
		for _, container := range patch[0].Value.Containers {
			names = append(names, container.Name)
		}
		volumes := patch[0].Value.Volumes
		if !slices.Equal(names, []string{"proxy", "app", "logs"}) || len(volumes) != 1 || volumes[0].Name != "certs" {
			f.Errorf("the pod has the containers %v and the volumes %v", names, volumes)
		}
		f.wantAssumed("ReplicaSet shop/web (proxy, logs)")
	})
}

func TestAWebhookWhoseProgramRunsTakesThePlaceOfTheStandIn(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.realAnswer = &apiextensionsv1.ConversionReview{}
		f.addBackend()
		f.start()
		f.check(f.callWebhook("/convert", conversionToV2()))
		called := f.gateway.TakeCalledWebhooks()
		assumed := f.assumed.Take()
		if len(assumed) > 0 || len(called) != 1 || len(f.gateway.TakeCalledWebhooks()) > 0 {
			t.Errorf("it has assumed %v, and called %v", assumed, called)
		}
	})
}
