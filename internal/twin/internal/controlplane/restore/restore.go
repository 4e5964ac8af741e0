package controlplane

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/value"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/etcd"
)

// restore writes a copy straight into etcd, before the API server starts. Through
// the API each object would lose its UID, its times and its status.
func (c *ControlPlane) restore(ctx context.Context, store *etcd.Store, options Options) error {
	var puts []*pb.RequestOp
	written := sets.New[string]()
	for _, o := range options.Copy {
		key := keyOf(o)
		if !Stores(o.Type) || written.Has(key) {
			continue
		}
		ownershipTrimmer{options.Lean}.trim(o.Type.GroupResource(), o.Value)
		data, err := encode(o)
		if err == nil && o.Type.GroupResource() == secrets {
			data, err = c.sealer.TransformToStorage(ctx, data, value.DefaultContext(key))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		written.Insert(key)
		puts = append(puts, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(key), Value: data}}})
	}
	for batch := range slices.Chunk(puts, 1000) {
		answer, err := store.Txn(&pb.TxnRequest{Success: batch})
		if err != nil {
			return err
		}
		c.Restored = answer.Header.Revision
	}
	return nil
}

// Stores reports whether this API server can hold objects of t. One in a version
// that it no longer knows would make its whole kind unreadable.
func Stores(t snapshot.Type) bool {
	kind := t.GroupVersionKind()
	if groupedInStorage(t) {
		return t.IsCustom() || kind.Version == "v1"
	}
	return legacyscheme.Scheme.Recognizes(kind) && kind.Group != "extensions"
}

// groupedInStorage reports whether the keys of t begin with its group. Those of the API server proper do not.
func groupedInStorage(t snapshot.Type) bool {
	return t.IsCustom() || t.Group == apiextensionsv1.GroupName || t.Group == apiregistrationv1.GroupName
}

func keyOf(o snapshot.Object) string {
	prefix := cmp.Or(kubeapiserver.SpecialDefaultResourcePrefixes[o.Type.GroupResource()], o.Type.Resource)
	if groupedInStorage(o.Type) {
		prefix = o.Type.Group + "/" + o.Type.Resource
	}
	return path.Join("/registry", prefix, o.Value.GetNamespace(), o.Value.GetName())
}

var asProtobuf = protobuf.NewSerializer(legacyscheme.Scheme, legacyscheme.Scheme)

// encode leaves out the resource version, which is etcd's to give.
func encode(o snapshot.Object) ([]byte, error) {
	o.Value.SetResourceVersion("")
	if groupedInStorage(o.Type) {
		return json.Marshal(o.Value)
	}
	return runtime.Encode(asProtobuf, o.Value)
}
