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

// storageTest is one of upstream's tests of storage. Those that need a hook into the encoding are not run.
type storageTest func(context.Context, *testing.T, storage.Interface)

// unusedEndpoints is never dialled.
var unusedEndpoints = []string{"http://127.0.0.1:2379"}

var readAndWriteTests = []storageTest{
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
	storagetesting.RunTestGuaranteedUpdateWithConflict,
	storagetesting.RunTestGuaranteedUpdateWithSuggestionAndConflict,
	storagetesting.RunTestListPaging,
	storagetesting.RunTestNamespaceScopedList,
	storagetesting.RunTestKeySchema,
	listContinuation,
	listPaginationRareObject,
	listContinuationWithFilter,
	consistentList,
	listInconsistentContinuation,
}

var watchAndExpiryTests = []storageTest{
	storagetesting.RunTestCreateWithTTL,
	storagetesting.RunTestGuaranteedUpdateWithTTL,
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
	watchFromZero,
}

func TestReadsAndWrites(t *testing.T) { runStorageTests(t, readAndWriteTests) }

func TestWatchesAndExpiry(t *testing.T) {
	if testing.Short() {
		t.Skip("these tests wait on the wall clock")
	}
	runStorageTests(t, watchAndExpiryTests)
}

func runStorageTests(t *testing.T, tests []storageTest) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	if err := errors.Join(example.AddToScheme(scheme), examplev1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	codec := apitesting.TestCodec(serializer.NewCodecFactory(scheme), examplev1.SchemeGroupVersion)
	newPod := func() runtime.Object { return &example.Pod{} }
	newPodList := func() runtime.Object { return &example.PodList{} }
	Start(t.TempDir())

	for _, test := range tests {
		function := goruntime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(path.Ext(function)[1:], func(t *testing.T) {
			config := storagebackend.NewDefaultConfig(t.Name(), codec)
			config.Transport.ServerList = unusedEndpoints
			config.LeaseManagerConfig.ReuseDurationSeconds = 1
			pods := config.ForResource(example.Resource("pods"))
			store, destroy, err := factory.Create(*pods, newPod, newPodList, "/pods/")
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
	client, err := newStorageClient(storagebackend.TransportConfig{ServerList: unusedEndpoints})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client.Client
}
