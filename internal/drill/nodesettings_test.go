package drill

import (
	"regexp"
	"strings"
	"testing"
)

const nodeAtStart = `/etc/kubernetes/manifests/api.yaml:    - --secure-port=6443
/etc/kubernetes/manifests/api.yaml:    - --authorization-mode=Node,RBAC
/etc/kubernetes/manifests/scheduler.yaml:    - kube-scheduler
/etc/default/kubelet:KUBELET_EXTRA_ARGS=
/proc/sys/net/ipv4/ip_forward:1
/var/lib/kubelet/config.yaml:clusterDomain: cluster.local
kubelet.service:enabled
`

func TestNodesFilesAreComparedWithTheStart(t *testing.T) {
	const config = "/var/lib/kubelet/config.yaml"
	before := parseSettings(nodeAtStart)
	faulted := parseSettings(strings.Replace(nodeAtStart, "6443", "6433", 1))
	node := nodeSettings{Before: before, Added: without(faulted, before), Removed: without(before, faulted)}
	mayChange := []*regexp.Regexp{regexp.MustCompile("unsafe-sysctls")}

	for _, test := range []struct{ name, old, now, want string }{
		{"nothing", "", "", ""},
		{"another value for what the fault changed", "6443", "443", ""},
		{"no flag where the fault changed one", "- --secure-port=6443", "", ""},
		{"indentation and a comment", "clusterDomain", "# mine\n" + config + ":  clusterDomain", ""},
		{"a backup", "", "/etc/kubernetes/api.bak:- --secure-port=1\n", ""},
		{"another name for a manifest", "scheduler.yaml", "kube-scheduler.yaml", ""},
		{"a sysctl that outlasts a reboot", "", "/etc/sysctl.d/99.conf:net.ipv4.ip_forward=1\n", ""},
		{"what the fault's file allows", "ARGS=", "ARGS=--allowed-unsafe-sysctls=net.*", ""},
		{"another flag in the fault's file", "Node,RBAC", "AlwaysAllow", "/etc/kubernetes/manifests/api.yaml"},
		{"a manifest that is gone", "    - kube-scheduler", "", "/etc/kubernetes/manifests/scheduler.yaml"},
		{"a new manifest", "", "/etc/kubernetes/manifests/b.yaml:image: b\n", "/etc/kubernetes/manifests/b.yaml"},
		{"a threshold", "", config + ":evictionHard: {nodefs.available: 0%}\n", config},
		{"a threshold as a flag", "ARGS=", `ARGS="--eviction-hard=nodefs.available<0%"`, "/etc/default/kubelet"},
		{"a sysctl", "ip_forward:1", "ip_forward:0", "/proc/sys/net/ipv4/ip_forward"},
		{"a sysctl for the next reboot", "", "/etc/sysctl.conf:net.ipv4.ip_forward = 0\n", "/etc/sysctl.conf"},
		{"a service", "enabled", "disabled", "kubelet.service"},
	} {
		now := parseSettings(strings.Replace(nodeAtStart, test.old, test.now, 1))
		if got := strings.Join(node.changedFiles(now, mayChange), " "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
