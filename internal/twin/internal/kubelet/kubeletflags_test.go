package kubelet

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestKubeletFlagsOverrideItsConfiguration(t *testing.T) {
	withFleet(t, Options{}, func(c *cluster) {
		c.register(NodeConfig{Node: newNode(testNode)})
		journal := c.onNode(`echo 'maxPods: 5' >>` + configFile + `
			echo 'KUBELET_KUBEADM_ARGS="--max-pods=6 --cluster-dns 10.0.0.2 --v=2"' >` + kubeadmFlagsFile + `
			cat >>` + extraFlagsFile + ` <<'END'
# KUBELET_EXTRA_ARGS=--nonsense
KUBELET_EXTRA_ARGS=--max-pods=7 --allowed-unsafe-sysctls 'kernel.msg*,net.core.somaxconn' \
  --eviction-hard="memory.available<1Gi"
--max-pods=8
END
			systemctl restart kubelet; journalctl -u kubelet`)
		config := c.fleet.kubelet(testNode).config()
		wantEqual(c, "the configuration",
			fmt.Sprint(config.MaxPods, config.ClusterDNS, config.AllowedUnsafeSysctls, config.EvictionHard),
			"7 [10.0.0.2] [kernel.msg* net.core.somaxconn] map[memory.available:1Gi]")
		for _, want := range []string{"--v is accepted, but its effect is not simulated", "no flag: --max-pods=8"} {
			if !strings.Contains(journal, want) {
				c.Errorf("the journal lacks %q:\n%s", want, journal)
			}
		}
	})
}

func TestKubeletDoesNotRun(t *testing.T) {
	flags := func(text string) string { return "echo 'KUBELET_EXTRA_ARGS=" + text + "' >" + extraFlagsFile }
	for script, reason := range map[string]string{
		flags("--max-pod=5"):                          "failed to parse kubelet flag: unknown flag: --max-pod",
		flags("--max-pods=many"):                      `invalid argument \"many\"`,
		flags("max-pods=5"):                           "unknown command max-pods=5",
		flags("--config=/none"):                       "failed to load kubelet config file, path: /none",
		flags("--allowed-unsafe-sysctls=vm.*"):        "not known to be namespaced",
		flags("--container-runtime-endpoint=/none"):   "dial unix /none",
		"rm " + clientCertificateFile:                 "unable to read client-cert " + clientCertificateFile,
		"echo >" + clientCertificateFile:              "failed to find any PEM data",
		"rm " + credentialsFile:                       "unable to load bootstrap kubeconfig",
		"sed -i s/6443/6553/ " + credentialsFile:      "6553: connect: connection refused",
		"sed -i /client-/d " + credentialsFile:        "unable to load bootstrap kubeconfig",
		"sed -i s/current-cont/x/ " + credentialsFile: "no configuration has been provided",
	} {
		withFleet(t, Options{}, func(c *cluster) {
			c.register(NodeConfig{Node: newNode(testNode)})
			c.onNode(script + "; systemctl restart kubelet")
			c.sleep(time.Second)
			journal := c.onNode("journalctl -u kubelet")
			if c.fleet.kubelet(testNode).isRunning() || !strings.Contains(journal, reason) {
				c.Errorf("after %s the kubelet runs, or its journal lacks %q:\n%s", script, reason, journal)
			}
		})
	}
}
