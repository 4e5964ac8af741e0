package etcd

import (
	"context"
	"errors"
	"path"
	"reflect"
	goruntime "runtime"
	"strconv"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/api/apitesting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
)

// TestStorage runs those of upstream's storage tests that need no hook into its encoding.
func TestStorage(t *testing.T) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	if err := errors.Join(example.AddToScheme(scheme), examplev1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	Start(t.TempDir())

	for _, test := range []func(context.Context, *testing.T, storage.Interface){
		storagetesting.RunTestCreateWithTTL,
		storagetesting.RunTestCreateWithKeyExist,
		storagetesting.RunTestGet,
		storagetesting.RunTestUnconditionalDelete,
		storagetesting.RunTestConditionalDelete,
		storagetesting.RunTestDeleteWithSuggestion,
		storagetesting.RunTestDeleteWithSuggestionAndConflict,
		storagetesting.RunTestDeleteWithConflict,
		storagetesting.RunTestDeleteWithSuggestionOfDeletedObject,
		storagetesting.RunTestValidateDeletionWithSuggestion,
		storagetesting.RunTestPreconditionalDeleteWithSuggestion,
		storagetesting.RunTestGetListRecursivePrefix,
		storagetesting.RunTestGuaranteedUpdateWithTTL,
		storagetesting.RunTestGuaranteedUpdateWithConflict,
		storagetesting.RunTestGuaranteedUpdateWithSuggestionAndConflict,
		storagetesting.RunTestListPaging,
		storagetesting.RunTestNamespaceScopedList,
		storagetesting.RunTestKeySchema,
		storagetesting.RunTestWatch,
		storagetesting.RunTestDeleteTriggerWatch,
		storagetesting.RunTestWatchFromNonZero,
		storagetesting.RunTestDelayedWatchDelivery,
		storagetesting.RunTestWatchContextCancel,
		storagetesting.RunTestWatcherTimeout,
		storagetesting.RunTestWatchDeleteEventObjectHaveLatestRV,
		storagetesting.RunTestWatchInitializationSignal,
		storagetesting.RunTestClusterScopedWatch,
		storagetesting.RunTestNamespaceScopedWatch,
		storagetesting.RunSendInitialEventsBackwardCompatibility,
		storagetesting.RunWatchSemantics,
		storagetesting.RunWatchSemanticInitialEventsExtended,
		storagetesting.RunWatchListMatchSingle,
		listContinuation, listPaginationRareObject, listContinuationWithFilter, consistentList, listInconsistentContinuation, watchFromZero,
	} {
		t.Run(path.Ext(goruntime.FuncForPC(reflect.ValueOf(test).Pointer()).Name())[1:], func(t *testing.T) {
			config := storagebackend.NewDefaultConfig(t.Name(), apitesting.TestCodec(serializer.NewCodecFactory(scheme), examplev1.SchemeGroupVersion))
			config.Transport.ServerList, config.LeaseManagerConfig.ReuseDurationSeconds = []string{"http://127.0.0.1:2379"}, 1
			store, destroy, err := factory.Create(*config.ForResource(example.Resource("pods")),
				func() runtime.Object { return &example.Pod{} }, func() runtime.Object { return &example.PodList{} }, "/pods/")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(destroy)
			test(t.Context(), t, store)
		})
	}
}

func listContinuation(ctx context.Context, t *testing.T, store storage.Interface) {
	storagetesting.RunTestListContinuation(ctx, t, store, nil)
}

func listPaginationRareObject(ctx context.Context, t *testing.T, store storage.Interface) {
	storagetesting.RunTestListPaginationRareObject(ctx, t, store, nil)
}

func listContinuationWithFilter(ctx context.Context, t *testing.T, store storage.Interface) {
	storagetesting.RunTestListContinuationWithFilter(ctx, t, store, nil)
}

func consistentList(ctx context.Context, t *testing.T, store storage.Interface) {
	storagetesting.RunTestConsistentList(ctx, t, store, func(ctx context.Context, t *testing.T) int64 {
		answer, err := newClient(t).Txn(ctx).Then(clientv3.OpPut("elsewhere", "")).Commit()
		if err != nil {
			t.Fatal(err)
		}
		return answer.Header.Revision
	}, false, true, false)
}

func listInconsistentContinuation(ctx context.Context, t *testing.T, store storage.Interface) {
	storagetesting.RunTestListInconsistentContinuation(ctx, t, store, compact)
}

func watchFromZero(ctx context.Context, t *testing.T, store storage.Interface) {
	storagetesting.RunTestWatchFromZero(ctx, t, store, compact)
}

func compact(ctx context.Context, t *testing.T, version string) {
	revision, err := strconv.ParseInt(version, 10, 64)
	if err == nil {
		_, err = newClient(t).Compact(ctx, revision)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T) *clientv3.Client {
	client, err := newStorageClient(storagebackend.TransportConfig{ServerList: []string{"http://127.0.0.1:2379"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client.Client
}
