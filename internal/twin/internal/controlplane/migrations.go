package controlplane

import (
	"context"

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

	"github.com/kubedry/kubedry/internal/kube"
)

// startMigrator runs the controllers of storage version migrations as
// k8s.io/kubernetes/cmd/kube-controller-manager/app/storageversionmigrator.go does, but with a syncedKindsMapper.
func startMigrator(ctx context.Context, shared app.ControllerContext) error {
	const name = names.StorageVersionMigratorController
	if !utilfeature.DefaultFeatureGate.Enabled(features.StorageVersionMigrator) {
		return nil
	}
	fast, err := shared.ClientBuilder.Config(name)
	if err != nil {
		return err
	}
	fast.QPS *= 20
	fast.Burst *= 100
	client := shared.ClientBuilder.ClientOrDie(name)
	migrations := shared.InformerFactory.Storagemigration().V1().StorageVersionMigrations()

	mapper := syncedKindsMapper{shared.RESTMapper, shared.GraphBuilder}
	migrator := storageversionmigrator.NewSVMController(
		ctx, client, dynamic.NewForConfigOrDie(fast), migrations, name, mapper, shared.GraphBuilder)
	go migrator.Run(ctx)

	resourceVersions := storageversionmigrator.NewResourceVersionController(
		ctx, client, discovery.NewDiscoveryClientForConfigOrDie(fast), metadata.NewForConfigOrDie(fast),
		migrations, shared.RESTMapper)
	go resourceVersions.Run(ctx)

	crds := apiextensionsclient.NewForConfigOrDie(fast).ApiextensionsV1().CustomResourceDefinitions()
	go storageversionmigrator.NewCustomResourceController(ctx, client, migrations, crds).Run(ctx)
	return nil
}

// syncedKindsMapper finds no resource until the garbage collector has it cached. The migrator would wait for that
// under the collector's lock, in GetMonitor of k8s.io/kubernetes/pkg/controller/garbagecollector/graph_builder.go.
// Either way the migrator tries again for a minute, and then fails the migration.
type syncedKindsMapper struct {
	meta.ResettableRESTMapper
	collector *garbagecollector.GraphBuilder
}

func (m syncedKindsMapper) ResourcesFor(partial schema.GroupVersionResource) ([]schema.GroupVersionResource, error) {
	found, err := m.ResettableRESTMapper.ResourcesFor(partial)
	return kube.Filter(found, m.collector.IsResourceSynced), err
}
