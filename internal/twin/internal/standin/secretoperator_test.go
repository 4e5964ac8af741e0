package standin

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

// define adds an established CustomResourceDefinition.
func (f *fakeTwin) define(resource schema.GroupVersionResource, kind string) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = resource.GroupResource().String()
	crd.Spec.Names.Kind = kind
	crd.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: resource.Version, Storage: true}}
	crd.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{
		{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue},
	}
	f.check(f.crds.Tracker().Add(crd))
	f.wait(0)
}

// addCustom adds a custom resource. fields has its spec and its status in YAML.
func (f *fakeTwin) addCustom(resource schema.GroupVersionResource, metadata metav1.ObjectMeta, fields string) {
	object := &unstructured.Unstructured{}
	f.check(yaml.Unmarshal([]byte(fields), &object.Object))
	object.SetGroupVersionKind(resource.GroupVersion().WithKind("Custom"))
	object.SetNamespace(metadata.Namespace)
	object.SetName(metadata.Name)
	object.SetResourceVersion(metadata.ResourceVersion)
	object.SetCreationTimestamp(metadata.CreationTimestamp)
	f.check(f.dynamic.Tracker().Create(resource, object, metadata.Namespace))
	f.wait(0)
}

// wantSecret checks the keys of a Secret, and returns it. With no keys, the Secret must not exist.
func (f *fakeTwin) wantSecret(name string, keys ...string) *corev1.Secret {
	f.Helper()
	secret, err := f.kube.CoreV1().Secrets("shop").Get(f.Context(), name, metav1.GetOptions{})
	if len(keys) == 0 {
		if err == nil {
			f.Errorf("the Secret %s exists", name)
		}
		return nil
	}
	f.check(err)
	if got := slices.Sorted(maps.Keys(secret.Data)); !slices.Equal(got, keys) {
		f.Errorf("the Secret %s has the keys %v, want %v", name, got, keys)
	}
	return secret
}

func TestCertManagerKeepsTheSecretOfACertificate(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.start()
		f.define(certificates, "Certificate")
		f.addCustom(certificates, named("web"), "spec: {secretName: web-tls}")
		f.addCustom(certificates, neglected("old"), "spec: {secretName: old-tls}")
		f.wait(time.Minute)
		f.wantSecret("web-tls")

		f.add(readyDeployment("cert-manager"))
		f.wait(operatorDelay)
		f.wantSecret("web-tls", "ca.crt", "tls.crt", "tls.key")
		f.wantSecret("old-tls")
		f.wantAssumed("shop/web-tls")
		client := f.dynamic.Resource(certificates).Namespace("shop")
		certificate, err := client.Get(f.Context(), "web", metav1.GetOptions{})
		f.check(err)
		if !isReady(certificate) {
			f.Errorf("the Certificate is not Ready: %v", certificate)
		}

		f.wait(time.Minute)
		f.check(f.kube.CoreV1().Secrets("shop").Delete(f.Context(), "web-tls", metav1.DeleteOptions{}))
		f.wait(operatorDelay)
		f.wantSecret("web-tls", "ca.crt", "tls.crt", "tls.key")
	})
}

func TestAnOperatorOutOfSightWorksUntilItsDeploymentIsLost(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.define(certificates, "Certificate")
		f.addCustom(certificates, neglected("served"),
			"{spec: {secretName: served-tls}, status: {conditions: [{type: Ready, status: 'True'}]}}")
		f.start()
		f.addCustom(certificates, named("first"), "spec: {secretName: first-tls}")
		f.wait(operatorDelay)
		f.wantSecret("first-tls", "ca.crt", "tls.crt", "tls.key")

		f.add(readyDeployment("cert-manager"))
		f.check(f.kube.AppsV1().Deployments("shop").Delete(f.Context(), "cert-manager", metav1.DeleteOptions{}))
		f.addCustom(certificates, named("second"), "spec: {secretName: second-tls}")
		f.wait(time.Minute)
		f.wantSecret("second-tls")
	})
}

func podThatReads(secret, key string) *corev1.Pod {
	selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key}
	variable := corev1.EnvVar{Name: "VALUE", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}}
	return &corev1.Pod{
		ObjectMeta: named("reads-" + secret),
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{variable}}}},
	}
}

func TestExternalSecretsGetTheKeysThatTheStoreMayHave(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(readyDeployment("external-secrets"),
			&corev1.Secret{ObjectMeta: neglected("copied"), Data: map[string][]byte{"user": nil}})
		f.define(externalSecrets, "ExternalSecret")
		f.addCustom(externalSecrets, named("listed"), "spec: {data: [{secretKey: user}]}")
		f.addCustom(externalSecrets, named("open"), "spec: {data: [{secretKey: user}], dataFrom: [{}]}")
		f.addCustom(externalSecrets, named("none"), "spec: {data: [{secretKey: user}], target: {creationPolicy: None}}")
		f.addCustom(externalSecrets, neglected("copied"),
			"{spec: {dataFrom: [{}]}, status: {conditions: [{type: Ready, status: 'True'}]}}")
		f.start()
		f.wait(time.Minute)
		f.add(podThatReads("listed", "password"), podThatReads("open", "password"), podThatReads("copied", "password"))
		f.wait(operatorDelay)

		listed := f.wantSecret("listed", "user")
		if owner := metav1.GetControllerOf(listed); owner == nil || owner.Name != "listed" {
			f.Errorf("the Secret's owner is %v", owner)
		}
		f.wantSecret("open", "password", "user")
		f.wantSecret("copied", "user")
		f.wantSecret("none")
	})
}

func TestOneSecretOperatorSwitchedOff(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(readyDeployment("cert-manager"), readyDeployment("external-secrets"))
		f.start(standins.CertManager.Name)
		f.define(certificates, "Certificate")
		f.define(externalSecrets, "ExternalSecret")
		f.addCustom(certificates, named("web"), "spec: {secretName: web-tls}")
		f.addCustom(externalSecrets, named("db"), "spec: {data: [{secretKey: user}]}")
		f.wait(time.Minute)
		f.wantSecret("web-tls")
		f.wantSecret("db", "user")
		f.wantUndone("Certificate shop/web")
	})
}
