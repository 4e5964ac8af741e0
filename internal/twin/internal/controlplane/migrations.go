package controlplane

import (
	"context"
	"slices"

	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/storageversionmigrator"
	"k8s.io/kubernetes/pkg/features"
)

// startMigrator runs storage version migrations as upstream's descriptor does, but with cachedKinds.
func startMigrator(ctx context.Context, shared app.ControllerContext) error {
	const name = names.StorageVersionMigratorController
	if !utilfeature.DefaultFeatureGate.Enabled(features.StorageVersionMigrator) {
		return nil
	}
	fast, err := shared.ClientBuilder.Config(name)
	if err != nil {
		return err
	}
	fast.QPS, fast.Burst = 20*fast.QPS, 100*fast.Burst
	client := shared.ClientBuilder.ClientOrDie(name)
	migrations := shared.InformerFactory.Storagemigration().V1().StorageVersionMigrations()

	go storageversionmigrator.NewSVMController(ctx, client, dynamic.NewForConfigOrDie(fast), migrations, name,
		cachedKinds{shared.RESTMapper, shared.GraphBuilder}, shared.GraphBuilder).Run(ctx)
	go storageversionmigrator.NewResourceVersionController(ctx, client, discovery.NewDiscoveryClientForConfigOrDie(fast), metadata.NewForConfigOrDie(fast),
		migrations, shared.RESTMapper).Run(ctx)
	go storageversionmigrator.NewCustomResourceController(ctx, client, migrations,
		apiextensionsclient.NewForConfigOrDie(fast).ApiextensionsV1().CustomResourceDefinitions()).Run(ctx)
	return nil
}

// cachedKinds finds no kind until the garbage collector has it cached. The migrator would wait for that under the
// collector's lock. Either way it tries again for a minute, and then fails the migration.
type cachedKinds struct {
	meta.ResettableRESTMapper
	collector *garbagecollector.GraphBuilder
}

func (k cachedKinds) ResourcesFor(resource schema.GroupVersionResource) ([]schema.GroupVersionResource, error) {
	found, err := k.ResettableRESTMapper.ResourcesFor(resource)
	return slices.DeleteFunc(found, func(r schema.GroupVersionResource) bool { return !k.collector.IsResourceSynced(r) }), err
}
