package cause

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestVolumeThatIsAttachedElsewhere(t *testing.T) {
	const taint = "kubectl taint node node-0 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
	sharing := func(kind kube.Kind) func(*world) *corev1.Pod {
		return func(w *world) *corev1.Pod {
			owner := w.workload(kind, 2, appWithClaim())
			serve(w.pod("holder", owner, appWithClaim()), 0)
			return w.pod("waiting", owner, appWithClaim())
		}
	}
	leftOnDeadNode := func(name corev1.UniqueVolumeName, disk corev1.PersistentVolumeSource) func(*world) *corev1.Pod {
		return func(w *world) *corev1.Pod {
			w.powerOffFirstNode().Status.VolumesAttached = []corev1.AttachedVolume{{Name: "kubernetes.io/csi/" + name}}
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}}
			volume.Spec.PersistentVolumeSource = disk
			w.add(volume)
			return w.pod("web-0", w.workload(kube.KindStatefulSet, 1, appWithClaim()), appWithClaim())
		}
	}
	for name, test := range map[string]struct {
		// build returns the pod that waits.
		build func(*world) *corev1.Pod
		want  []string
	}{
		"its predecessor has it": {
			func(w *world) *corev1.Pod { return w.rolling(1, 1, 1, appWithClaim(), appWithClaim()) },
			[]string{patchToRecreate},
		},
		"its predecessor is on a dead node": {
			func(w *world) *corev1.Pod {
				w.powerOffFirstNode()
				return w.rolling(1, 1, 1, appWithClaim(), appWithClaim())
			},
			[]string{taint, "off for certain", "!Recreate"},
		},
		"a dead node has it, and no pod": {
			leftOnDeadNode("driver^id", corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "driver", VolumeHandle: "id"},
			}),
			[]string{taint},
		},
		"a dead node has an in-tree volume": {
			leftOnDeadNode("ebs.csi.aws.com^vol-1", corev1.PersistentVolumeSource{
				AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-1"},
			}),
			[]string{taint},
		},
		"another workload has it": {
			func(w *world) *corev1.Pod {
				serve(w.pod("backup", kube.Ref{}, appWithClaim()), 0)
				return w.pod("waiting", w.workload(kube.KindDeployment, 1, appWithClaim()), appWithClaim())
			},
			[]string{"Pod shop/backup has the volume", "!Recreate"},
		},
		"an earlier run has it": {
			func(w *world) *corev1.Pod {
				serve(w.pod("holder", w.workload(kube.KindCronJob, 1, appWithClaim()), appWithClaim()), 0)
				return w.pod("waiting", w.run("web-2", appWithClaim()), appWithClaim())
			},
			[]string{"concurrencyPolicy"},
		},
		"two replicas":        {sharing(kube.KindDeployment), []string{"with a StatefulSet", "!Recreate"}},
		"two members":         {sharing(kube.KindStatefulSet), []string{"volumeClaimTemplates", "!Recreate"}},
		"two pods of a Job":   {sharing(kube.KindJob), []string{"parallelism"}},
		"pods of a DaemonSet": {sharing(kube.KindDaemonSet), []string{"hostPath", "!replica"}},
	} {
		for _, message := range []string{attachedThere, `Multi-Attach error for volume "disk" Volume is already used`} {
			w := newWorld(2)
			w.claim("data", corev1.ReadWriteOnce)
			pod := test.build(w)
			pod.Spec.NodeName = nodeName(1)
			w.warn(pod, "FailedAttachVolume", message)
			checkAdvice(t, name, w.explain(pod).Remedy, test.want...)
		}
	}
}

func TestDriverThatFailsToAttach(t *testing.T) {
	w := newWorld(2)
	w.claim("data", corev1.ReadWriteOnce)
	pod := w.rolling(1, 1, 1, appWithClaim(), appWithClaim())
	pod.Spec.NodeName = nodeName(1)
	w.warn(pod, "FailedAttachVolume", `AttachVolume.Attach failed for volume "disk" : timed out`)
	checkAdvice(t, "a timeout", w.explain(pod).Remedy, "CSI driver", "!Recreate")
}
