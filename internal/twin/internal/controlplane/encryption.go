package controlplane

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	genericregistry "k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage/value"
)

var secrets = corev1.Resource("secrets")

// sealedSecrets encrypts Secrets on their way to etcd, which keeps files, with a
// key that is only in memory. A twin that is killed leaves no value behind.
type sealedSecrets struct {
	genericregistry.RESTOptionsGetter
	sealer value.Transformer
}

func (s sealedSecrets) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (genericregistry.RESTOptions, error) {
	options, err := s.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err == nil && resource == secrets {
		options.StorageConfig.Transformer = s.sealer
	}
	return options, err
}
