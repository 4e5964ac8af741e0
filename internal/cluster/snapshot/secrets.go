package snapshot

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// HelmRelease is the type of the Secrets in which Helm keeps a release, with its values and manifests.
const HelmRelease corev1.SecretType = "helm.sh/release.v1"

const placeholder = "placeholder"

// Redact replaces the values of all Secrets with placeholders. It replaces Helm's releases too, unless keepHelm is set.
func (s *Snapshot) Redact(keepHelm bool) error {
	s.HelmReleases = s.HelmReleases && keepHelm
	if s.Fingerprints == nil {
		s.Fingerprints = NewFingerprints()
	}
	for _, list := range s.Lists {
		switch list.GroupResource() {
		case corev1.Resource("configmaps"):
			if !s.HelmReleases {
				redactReleases(list.Items)
			}
		case corev1.Resource("secrets"):
			if err := redactSecrets(list.Items, s.HelmReleases, s.serviceIndex(), s.Fingerprints); err != nil {
				return err
			}
		}
	}
	return nil
}

// redactSecrets redacts encoded Secrets in place. Its errors wrap none of the decoder's, which might quote a value.
func redactSecrets(items []json.RawMessage, keepHelm bool, services serviceIndex, fingerprints *Fingerprints) error {
	for i, item := range items {
		var secret corev1.Secret
		if err := json.Unmarshal(item, &secret); err != nil {
			return fmt.Errorf("the Secret %s/%s is malformed; its data must be text in base64",
				secret.Namespace, secret.Name)
		}
		if secret.Type == HelmRelease && keepHelm {
			continue
		}
		withAddresses := services.placeholders(&secret)
		fingerprints.remember(&secret)
		redactSecret(&secret)
		for key, value := range withAddresses {
			if _, isText := secret.StringData[key]; isText {
				secret.StringData[key] = value
			} else {
				secret.Data[key] = []byte(value)
			}
		}
		redacted, err := json.Marshal(&secret)
		if err != nil {
			return errors.New("a Secret cannot be encoded")
		}
		items[i] = redacted
	}
	return nil
}

// redactReleases replaces the releases that Helm's configmap driver keeps, whose manifests hold Secrets whole.
func redactReleases(configMaps []json.RawMessage) {
	const key = "release"
	for i, item := range configMaps {
		if !bytes.Contains(item, []byte(`"`+key+`"`)) {
			continue
		}
		var release corev1.ConfigMap
		if err := json.Unmarshal(item, &release); err != nil {
			continue
		}
		isRelease := release.Labels["owner"] == "helm" || release.Labels["OWNER"] == "TILLER" // the latter is Helm 2
		if isRelease && release.Data[key] != "" {
			release.Data[key] = placeholder
			configMaps[i], _ = json.Marshal(&release) // what was decoded can be encoded
		}
	}
}

// ownershipAnnotations has the prefixes of the annotations that say who manages a Secret. Any other annotation may
// hold a copy or a hash of its values, since many tools keep one.
var ownershipAnnotations = []string{
	corev1.ServiceAccountNameKey, corev1.ServiceAccountUIDKey, "meta.helm.sh/", "helm.sh/",
	"argocd.argoproj.io/tracking-id", "cert-manager.io/",
	"kustomize.toolkit.fluxcd.io/reconcile", "kustomize.toolkit.fluxcd.io/ssa", "helm.toolkit.fluxcd.io/driftDetection",
}

func isOwnershipAnnotation(key string) bool {
	return slices.ContainsFunc(ownershipAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func redactSecret(secret *corev1.Secret) {
	for key, value := range secret.Data {
		if len(value) > 0 {
			secret.Data[key] = placeholderFor(key, value)
		}
	}
	for key, value := range secret.StringData {
		secret.StringData[key] = string(placeholderFor(key, []byte(value)))
	}
	for _, key := range slices.Collect(maps.Keys(secret.Annotations)) {
		switch {
		case key == corev1.LastAppliedConfigAnnotation:
			secret.Annotations[key] = redactApplied(secret.Annotations[key])
		case !isOwnershipAnnotation(key):
			secret.Annotations[key] = placeholder
		}
	}
}

// redactApplied redacts the Secret in kubectl's last-applied annotation. It keeps the keys, from which the next apply
// learns what to remove.
func redactApplied(text string) string {
	var applied corev1.Secret
	if json.Unmarshal([]byte(text), &applied) != nil {
		return "{}"
	}
	redactSecret(&applied)
	data, _ := json.Marshal(&applied) // what was decoded can be encoded
	return string(data)
}

// placeholderKeyPair returns a certificate and its key, in PEM. They protect nothing, and are always the same, so
// that two snapshots differ only where their clusters do.
var placeholderKeyPair = sync.OnceValues(func() (cert, key []byte) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	self := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{"placeholder.invalid"},
		NotAfter:     time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	// The input is fixed, so these calls cannot fail. A test checks the output.
	certDER, _ := x509.CreateCertificate(rand.Reader, self, self, private.Public(), private)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	cert = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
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
		cert, _ := placeholderKeyPair()
		return cert
	case corev1.TLSPrivateKeyKey, corev1.SSHAuthPrivateKey:
		_, private := placeholderKeyPair()
		return private
	}
	return []byte(placeholder)
}

// placeholderFor keeps a certificate a certificate and a private key a private key, under any name.
// Charts look up their own CA, and sign with it.
func placeholderFor(key string, value []byte) []byte {
	block, _ := pem.Decode(value)
	if block == nil || !bytes.HasPrefix(bytes.TrimSpace(value), []byte("-----BEGIN ")) {
		return Placeholder(key)
	}
	switch {
	case string(Placeholder(key)) != placeholder:
	case block.Type == "CERTIFICATE":
		key = corev1.TLSCertKey
	case strings.HasSuffix(block.Type, "PRIVATE KEY"):
		key = corev1.TLSPrivateKeyKey
	}
	return Placeholder(key)
}

// IsTextPlaceholder reports whether a value is a placeholder in which no program finds what it looks for.
func IsTextPlaceholder(value []byte) bool {
	return string(value) == placeholder || placeholderWithAddresses.Match(value)
}

var (
	certificateFile = regexp.MustCompile(`(^|[/._-])(ca|cert|crt)(\.pem)?$`)
	privateKeyFile  = regexp.MustCompile(`(^|[/._-])key(\.pem)?$`)
)

// UsablePlaceholder returns the content of a file for a real program. A placeholder in a file that is named as a
// certificate or as a private key becomes one. Any other content stays as it is.
func UsablePlaceholder(file string, content []byte) []byte {
	switch {
	case !IsTextPlaceholder(content):
	case certificateFile.MatchString(file):
		return Placeholder(corev1.TLSCertKey)
	case privateKeyFile.MatchString(file):
		return Placeholder(corev1.TLSPrivateKeyKey)
	}
	return content
}
