package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// The flags and the volumes here are those that kubeadm gives a cluster with one control-plane node. See
// k8s.io/kubernetes/cmd/kubeadm/app/phases/controlplane/manifests.go and
// k8s.io/kubernetes/cmd/kubeadm/app/phases/etcd/local.go.
const (
	controlPlaneName    = "cp-1"
	controlPlaneAddress = "192.0.2.10"
	pki                 = "/etc/kubernetes/pki"
	serviceRange        = "10.96.0.0/12"

	// APIServerURL is where the kubeconfigs on the nodes lead.
	APIServerURL = "https://" + controlPlaneAddress + ":6443"
)

// staticPods returns the pods of the control plane, at a Kubernetes version.
func staticPods(version string) []*corev1.Pod {
	return []*corev1.Pod{etcd(), apiServer(version), controllerManager(version), scheduler(version)}
}

func etcd() *corev1.Pod {
	const clients, peers = "https://" + controlPlaneAddress + ":2379", "https://" + controlPlaneAddress + ":2380"
	pod := staticPod(kube.Etcd, "3.7.0-0", "100m",
		"--advertise-client-urls="+clients,
		"--cert-file="+pki+"/etcd/server.crt",
		"--client-cert-auth=true",
		"--data-dir=/var/lib/etcd",
		"--feature-gates=InitialCorruptCheck=true",
		"--initial-advertise-peer-urls="+peers,
		"--initial-cluster="+controlPlaneName+"="+peers,
		"--key-file="+pki+"/etcd/server.key",
		"--listen-client-urls=https://127.0.0.1:2379,"+clients,
		"--listen-metrics-urls=http://127.0.0.1:2381",
		"--listen-peer-urls="+peers,
		"--name="+controlPlaneName,
		"--peer-cert-file="+pki+"/etcd/peer.crt",
		"--peer-client-cert-auth=true",
		"--peer-key-file="+pki+"/etcd/peer.key",
		"--peer-trusted-ca-file="+pki+"/etcd/ca.crt",
		"--snapshot-count=10000",
		"--trusted-ca-file="+pki+"/etcd/ca.crt",
		"--watch-progress-notify-interval=5s",
	)
	mount(pod, "etcd-certs", pki+"/etcd", corev1.HostPathDirectoryOrCreate)
	mount(pod, "etcd-data", "/var/lib/etcd", corev1.HostPathDirectoryOrCreate)
	return pod
}

func apiServer(version string) *corev1.Pod {
	pod := staticPod(kube.APIServer, version, "250m",
		"--advertise-address="+controlPlaneAddress,
		"--allow-privileged=true",
		"--authorization-mode=Node,RBAC",
		"--client-ca-file="+pki+"/ca.crt",
		"--enable-admission-plugins=NodeRestriction",
		"--enable-bootstrap-token-auth=true",
		"--etcd-cafile="+pki+"/etcd/ca.crt",
		"--etcd-certfile="+pki+"/apiserver-etcd-client.crt",
		"--etcd-keyfile="+pki+"/apiserver-etcd-client.key",
		"--etcd-servers=https://127.0.0.1:2379",
		"--kubelet-client-certificate="+pki+"/apiserver-kubelet-client.crt",
		"--kubelet-client-key="+pki+"/apiserver-kubelet-client.key",
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
		"--proxy-client-cert-file="+pki+"/front-proxy-client.crt",
		"--proxy-client-key-file="+pki+"/front-proxy-client.key",
		"--requestheader-allowed-names=front-proxy-client",
		"--requestheader-client-ca-file="+pki+"/front-proxy-ca.crt",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-username-headers=X-Remote-User",
		"--secure-port=6443",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file="+pki+"/sa.pub",
		"--service-account-signing-key-file="+pki+"/sa.key",
		"--service-cluster-ip-range="+serviceRange,
		"--tls-cert-file="+pki+"/apiserver.crt",
		"--tls-private-key-file="+pki+"/apiserver.key",
	)
	mount(pod, "k8s-certs", pki, corev1.HostPathDirectoryOrCreate)
	return pod
}

func controllerManager(version string) *corev1.Pod {
	const kubeconfig = "/etc/kubernetes/controller-manager.conf"
	pod := staticPod(kube.ControllerManager, version, "200m", append(clientFlags(kubeconfig),
		"--allocate-node-cidrs=true",
		"--client-ca-file="+pki+"/ca.crt",
		"--cluster-cidr=10.244.0.0/16",
		"--cluster-name=kubernetes",
		"--cluster-signing-cert-file="+pki+"/ca.crt",
		"--cluster-signing-key-file="+pki+"/ca.key",
		"--controllers=*,bootstrapsigner,tokencleaner",
		"--requestheader-client-ca-file="+pki+"/front-proxy-ca.crt",
		"--root-ca-file="+pki+"/ca.crt",
		"--service-account-private-key-file="+pki+"/sa.key",
		"--service-cluster-ip-range="+serviceRange,
		"--use-service-account-credentials=true",
	)...)
	mount(pod, "k8s-certs", pki, corev1.HostPathDirectoryOrCreate)
	mount(pod, "kubeconfig", kubeconfig, corev1.HostPathFileOrCreate)
	return pod
}

func scheduler(version string) *corev1.Pod {
	const kubeconfig = "/etc/kubernetes/scheduler.conf"
	pod := staticPod(kube.Scheduler, version, "100m", clientFlags(kubeconfig)...)
	mount(pod, "kubeconfig", kubeconfig, corev1.HostPathFileOrCreate)
	return pod
}

// clientFlags returns the flags that the controller manager and the scheduler have in common.
func clientFlags(kubeconfig string) []string {
	return []string{
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
		"--bind-address=127.0.0.1",
		"--kubeconfig=" + kubeconfig,
		"--leader-elect=true",
	}
}

func staticPod(component, tag, cpu string, flags ...string) *corev1.Pod {
	slices.Sort(flags)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:      component,
			Namespace: metav1.NamespaceSystem,
			Labels:    map[string]string{"component": component, "tier": "control-plane"},
		},
		Spec: corev1.PodSpec{
			HostNetwork: true, PriorityClassName: "system-node-critical",
			Containers: []corev1.Container{{
				Name:    component,
				Image:   "kubernetes/" + component + ":" + tag,
				Command: append([]string{component}, flags...),
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)},
				},
			}},
		},
	}
}

// mount gives a pod a path of its node, at the same path. Only etcd may write there.
func mount(pod *corev1.Pod, name, path string, pathType corev1.HostPathType) {
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &pathType}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	c := &pod.Spec.Containers[0]
	readOnly := c.Name != kube.Etcd
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: readOnly})
}
