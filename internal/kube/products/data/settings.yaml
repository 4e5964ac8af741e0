# Custom kinds whose objects only hold settings for other objects to name. A new one takes nothing from a workload.
# To edit or delete one may.
- product: AWS Load Balancer Controller
  source: https://github.com/kubernetes-sigs/aws-load-balancer-controller/blob/main/docs/guide/ingress/ingress_class.md
  group: elbv2.k8s.aws
  kinds: [IngressClassParams]
- product: Velero
  source: https://github.com/vmware-tanzu/helm-charts/tree/main/charts/velero/crds
  group: velero.io
  kinds: [BackupStorageLocation, VolumeSnapshotLocation]
- product: KEDA
  source: https://github.com/kedacore/charts/tree/main/keda/templates/crds
  group: keda.sh
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
- product: Argo CD
  source: https://github.com/argoproj/argo-cd/blob/master/docs/user-guide/projects.md
  group: argoproj.io
  kinds: [AppProject]
- product: Argo Rollouts and Argo Workflows
  source: https://github.com/argoproj/argo-helm/tree/main/charts
  group: argoproj.io
  kinds: [AnalysisTemplate, ClusterAnalysisTemplate, WorkflowTemplate, ClusterWorkflowTemplate]
- product: Secrets Store CSI Driver
  source: https://github.com/kubernetes-sigs/secrets-store-csi-driver/tree/main/config/crd/bases
  group: secrets-store.csi.x-k8s.io
  kinds: [SecretProviderClass]
- product: The CSI snapshotter
  source: https://github.com/kubernetes-csi/csi-driver-nfs/blob/master/deploy/crd-csi-snapshot.yaml
  group: snapshot.storage.k8s.io
  kinds: [VolumeSnapshotClass]
