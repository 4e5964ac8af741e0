package controlplane

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	genericregistry "k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage/value"
)

// encryptedSecrets encrypts Secrets on their way to etcd, which keeps files, with a key that is only in memory.
// So a twin that is killed leaves no value behind.
type encryptedSecrets struct {
	genericregistry.RESTOptionsGetter
	cipher value.Transformer
}

func (s encryptedSecrets) GetRESTOptions(
	resource schema.GroupResource, example runtime.Object,
) (genericregistry.RESTOptions, error) {
	options, err := s.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err == nil && resource == corev1.Resource("secrets") {
		options.StorageConfig.Transformer = s.cipher
	}
	return options, err
}
