package helm

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// recordCodec lets Helm's storage driver decode and encode one record, which Helm has no exported function for.
// Both drivers store the same text, and a Secret holds that text in base64.
type recordCodec struct {
	corev1client.SecretInterface
	text []byte
}

const recordKey = "release"

func (c *recordCodec) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return &corev1.Secret{Data: map[string][]byte{recordKey: c.text}}, nil
}

func (c *recordCodec) Update(_ context.Context, s *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	c.text = s.Data[recordKey]
	return s, nil
}

// decodeRevision returns the revision in a Secret or a ConfigMap. Its error quotes none of it.
func decodeRevision(record *unstructured.Unstructured) (*Revision, error) {
	codec := &recordCodec{text: []byte(kube.StringField(record, "data", recordKey))}
	if record.GetKind() == kube.KindSecret.Kind {
		codec.text, _ = base64.StdEncoding.DecodeString(string(codec.text)) // the server allows nothing else
	}
	decoded, err := driver.NewSecrets(codec).Get(record.GetName())
	release, _ := decoded.(*releasev1.Release)
	if err != nil || release == nil || release.Info == nil {
		return nil, fmt.Errorf("%s %s/%s is not a record that Helm can read",
			record.GetKind(), record.GetNamespace(), record.GetName())
	}
	revision := &Revision{Release: release, record: record}
	for _, object := range objectsIn(release.Manifest) {
		revision.objects = append(revision.objects, kube.RefOf(object))
	}
	return revision, nil
}

// recordWithStatus returns the revision's record as it is with another status.
func (r *Revision) recordWithStatus(status common.Status, description string) (*unstructured.Unstructured, error) {
	release := *r.Release
	release.Info = new(*r.Info)
	release.SetStatus(status, description)
	codec := &recordCodec{}
	if err := driver.NewSecrets(codec).Update(r.record.GetName(), &release); err != nil {
		return nil, err
	}
	text := string(codec.text)
	if r.record.GetKind() == kube.KindSecret.Kind {
		text = base64.StdEncoding.EncodeToString(codec.text)
	}
	record := r.record.DeepCopy()
	return record, errors.Join(
		unstructured.SetNestedField(record.Object, text, "data", recordKey),
		unstructured.SetNestedField(record.Object, status.String(), "metadata", "labels", "status"))
}
