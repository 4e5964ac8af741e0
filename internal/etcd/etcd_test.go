package etcd

import (
	"context"
	"errors"
	"path"
	"reflect"
	goruntime "runtime"
	"testing"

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

// TestStorage runs those of upstream's storage tests that need no hook into the store.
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
