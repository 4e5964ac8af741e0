package kubelet

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/twin/internal/component"
)

// countingPlane counts the components that run. They have no flags but those that they first had.
type countingPlane struct{ running atomic.Int32 }

func (p *countingPlane) RunComponent(ctx context.Context, _ string, _ component.Flags) {
	p.running.Add(1)
	context.AfterFunc(ctx, func() { p.running.Add(-1) })
}

func (*countingPlane) KnownFlags(string) *pflag.FlagSet { return &pflag.FlagSet{} }

func TestControlPlaneComponentRunsWithItsStaticPod(t *testing.T) {
	const (
		manifest   = " /etc/kubernetes/manifests/static.yaml"
		kubeconfig = " /etc/kubernetes/scheduler.conf"
	)
	plane := &countingPlane{}
	withFleet(t, Options{ControlPlane: plane, Lab: true}, func(c *cluster) {
		pod := c.newPod("static", `{
			containers: [{name: c, image: "app:1", command: [kube-scheduler, --kubeconfig=/conf],
				volumeMounts: [{name: v, mountPath: /conf}]}],
			volumes: [{name: v, hostPath: {type: FileOrCreate, path:`+kubeconfig+`}}]}`)
		pod.Labels = map[string]string{"component": "kube-scheduler"}
		c.register(NodeConfig{Node: newNode(testNode), StaticPods: []*corev1.Pod{pod}})
		after := func(script string, running int32, logged string) {
			c.Helper()
			c.onNode(script)
			c.sleep(time.Minute)
			wantEqual(c, "the number of schedulers after "+script, plane.running.Load(), running)
			log := c.onNode("journalctl; for id in $(crictl ps -aq); do crictl logs $id; done")
			if !strings.Contains(log, logged) {
				c.Errorf("after %s the logs lack %s:\n%s", script, logged, log)
			}
		}
		after("true", 1, "")
		after("mv"+kubeconfig+" /root/; sleep 1", 1, "")
		after("crictl stop $(crictl ps -q)", 0, "no configuration has been provided")
		after("mv /root/scheduler.conf"+kubeconfig, 1, "")
		after("sed -i s/6443/6444/"+kubeconfig+"; crictl stop $(crictl ps -q); sleep 60",
			0, "6444: connect: connection")
		after("sed -i s/6444/6443/"+kubeconfig+"; sed -i 's/- kube-scheduler/&r/'"+manifest,
			0, "executable file not found")
		after("sed -i s/schedulerr/scheduler/"+manifest, 1, "")
		after("mv"+manifest+" /root/", 0, "")
	})
}

func TestOriginalComponentNeverFails(t *testing.T) {
	plane := &countingPlane{}
	withFleet(t, Options{ControlPlane: plane, Lab: true}, func(c *cluster) {
		pod := c.newPod("static", `{
			containers: [{name: c, image: "app:1",
				volumeMounts: [{name: v, mountPath: /etc}, {name: e, mountPath: /etc/e}],
				command: [kube-scheduler, --of-another-version, --kubeconfig=/etc/kubernetes/kubelet.conf,
					--config=/etc/x, --tls-cert-file=/etc/x/tls.crt, --client-ca-file=/etc/e/ca.crt]}],
			volumes: [{name: v, hostPath: {path: /etc}}, {name: e, emptyDir: {}}]}`)
		pod.Labels = map[string]string{"component": "kube-scheduler"}
		c.register(NodeConfig{Node: newNode(testNode), StaticPods: []*corev1.Pod{pod}})
		c.sleep(time.Minute)
		wantEqual(c, "the number of schedulers", plane.running.Load(), 1)
	})
}
