package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
)

// HelmRelease is the type of the Secrets in which Helm keeps a release, with its values and manifests.
const HelmRelease corev1.SecretType = "helm.sh/release.v1"

const placeholder = "placeholder"

// Redact replaces the values of all Secrets, and of Helm's releases unless keepHelm is set.
func (s *Snapshot) Redact(keepHelm bool) error {
	s.HelmReleases = s.HelmReleases && keepHelm
	for _, list := range s.Lists {
		if list.GroupResource() != corev1.Resource("secrets") {
			continue
		}
		for i, item := range list.Items {
			var secret corev1.Secret
			if json.Unmarshal(item, &secret) != nil { // its error might quote a value
				return fmt.Errorf("the Secret %s/%s is malformed; its data must be text in base64", secret.Namespace, secret.Name)
			}
			if secret.Type == HelmRelease && s.HelmReleases {
				continue
			}
			redact(&secret)
			var err error
			if list.Items[i], err = json.Marshal(&secret); err != nil {
				return errors.New("a Secret cannot be encoded")
			}
		}
	}
	return nil
}

// plainAnnotations has the prefixes of the annotations that say whose a Secret
// is. Any other may be a copy or a hash of its values, as many tools keep one.
var plainAnnotations = []string{
	corev1.ServiceAccountNameKey, corev1.ServiceAccountUIDKey, "meta.helm.sh/", "helm.sh/",
	"argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/reconcile", "cert-manager.io/",
}

func redact(secret *corev1.Secret) {
	for key, value := range secret.Data {
		if len(value) > 0 {
			secret.Data[key] = Placeholder(key)
		}
	}
	for key := range secret.StringData {
		secret.StringData[key] = string(Placeholder(key))
	}
	for _, key := range slices.Collect(maps.Keys(secret.Annotations)) {
		switch {
		case key == corev1.LastAppliedConfigAnnotation:
			secret.Annotations[key] = redactApplied(secret.Annotations[key])
		case !slices.ContainsFunc(plainAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) }):
			secret.Annotations[key] = placeholder
		}
	}
}

// redactApplied keeps the keys of what kubectl last applied, from which the next apply learns what to remove.
func redactApplied(text string) string {
	var applied corev1.Secret
	if json.Unmarshal([]byte(text), &applied) != nil {
		return "{}"
	}
	redact(&applied)
	data, _ := json.Marshal(&applied) // what was decoded can be encoded
	return string(data)
}

// keyPair is made once for each process, and protects nothing.
var keyPair = sync.OnceValues(func() (cert, key []byte) {
	cert, key, _ = certutil.GenerateSelfSignedCertKey("placeholder.invalid", nil, nil) // it fails only without randomness
	return cert, key
})

// Placeholder returns a value that is valid under key in any type of Secret.
func Placeholder(key string) []byte {
	switch key {
	case corev1.DockerConfigJsonKey:
		return []byte(`{"auths":{}}`)
	case corev1.DockerConfigKey:
		return []byte("{}")
	case corev1.TLSCertKey, corev1.ServiceAccountRootCAKey:
		cert, _ := keyPair()
		return cert
	case corev1.TLSPrivateKeyKey, corev1.SSHAuthPrivateKey:
		_, private := keyPair()
		return private
	}
	return []byte(placeholder)
}
