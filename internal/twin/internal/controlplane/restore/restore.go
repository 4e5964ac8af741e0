// Package restore makes a copy of a cluster the content of a twin's API server: it writes the objects into etcd,
// finds the Service address ranges that they need, and matches requests to their masked credentials.
package restore

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// putsPerTransaction is how many objects are written at once.
const putsPerTransaction = 1000

var secrets = corev1.Resource("secrets")

// Store is the etcd that a copy is written to.
type Store interface {
	Txn(*pb.TxnRequest) (*pb.TxnResponse, error)
}

// Write puts objects straight into etcd, and returns the revision of the last write. It must come before the API
// server starts. Through the API each object would lose its UID, its times and its status.
//
// Secrets are encrypted with secretCipher. An object is left out if CanStore rejects its type, or if an earlier
// object has the same key. Write clears the resource version of each object that it writes.
func Write(ctx context.Context, store Store, objects []snapshot.Object, secretCipher value.Transformer) (int64, error) {
	var puts []*pb.RequestOp
	written := sets.New[string]()
	for _, object := range objects {
		key := keyOf(object)
		if !CanStore(object.Type) || written.Has(key) {
			continue
		}
		data, err := encode(object)
		if err == nil && object.Type.GroupResource() == secrets {
			data, err = secretCipher.TransformToStorage(ctx, data, value.DefaultContext(key))
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", key, err)
		}
		written.Insert(key)
		put := &pb.PutRequest{Key: []byte(key), Value: data}
		puts = append(puts, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}})
	}
	var revision int64
	for batch := range slices.Chunk(puts, putsPerTransaction) {
		response, err := store.Txn(&pb.TxnRequest{Success: batch})
		if err != nil {
			return 0, err
		}
		revision = response.Header.Revision
	}
	return revision, nil
}

// CanStore reports whether the API server can hold objects of type t.
// One object in a version that the server does not know would make its whole kind unreadable.
func CanStore(t snapshot.Type) bool {
	kind := t.GroupVersionKind()
	if isExtension(t) {
		return t.IsCustom() || kind.Version == "v1"
	}
	return legacyscheme.Scheme.Recognizes(kind) && kind.Group != "extensions"
}

// isExtension reports whether t is served by the aggregator or by the server of custom resources.
// Those two store JSON, under keys that begin with the API group.
func isExtension(t snapshot.Type) bool {
	return t.IsCustom() || t.Group == kube.KindCustomResourceDefinition.Group || t.Group == kube.KindAPIService.Group
}

// keyOf returns the key of an object in etcd. The prefixes are those of
// k8s.io/apiserver/pkg/server/storage/storage_factory.go, and for extensions those of
// k8s.io/apiserver/pkg/server/options/etcd.go and
// k8s.io/apiextensions-apiserver/pkg/apiserver/customresource_handler.go.
func keyOf(object snapshot.Object) string {
	t := object.Type
	prefix := t.Resource
	if isExtension(t) {
		prefix = t.Group + "/" + t.Resource
	} else if special, ok := kubeapiserver.SpecialDefaultResourcePrefixes[t.GroupResource()]; ok {
		prefix = special
	}
	return path.Join("/registry", prefix, object.Value.GetNamespace(), object.Value.GetName())
}

var protobufEncoder = protobuf.NewSerializer(legacyscheme.Scheme, legacyscheme.Scheme)

// encode returns the stored form of an object. That has no resource version, which is etcd's to give.
func encode(object snapshot.Object) ([]byte, error) {
	object.Value.SetResourceVersion("")
	if isExtension(object.Type) {
		return json.Marshal(object.Value)
	}
	return runtime.Encode(protobufEncoder, object.Value)
}
