package kubelet

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestCreateContainerConfigErrors(t *testing.T) {
	const nonRoot = `securityContext: {runAsNonRoot: true}`
	for _, test := range []struct{ container, message string }{
		{`image: "app:1", envFrom: [{secretRef: {name: absent}}]`, `secret "absent" not found`},
		{
			`image: "app:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: k}}}]`,
			"couldn't find key k in ConfigMap default/settings",
		},
		{`image: "root:1", ` + nonRoot, "container has runAsNonRoot and image will run as root"},
		{`image: "named-user:1", ` + nonRoot, "container has runAsNonRoot and image has non-numeric user (nginx)"},
		{
			`image: "app:1", securityContext: {runAsNonRoot: true, runAsUser: 0}`,
			"container's runAsUser breaks non-root policy",
		},
	} {
		t.Run(test.message, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				c.createConfigMap("settings", nil)
				c.createPod("web", `containers: [{name: c, `+test.container+`}]`)
				c.waitFor("web", "0/1 CreateContainerConfigError 0", 1, 2)
				c.wantEvents("web", "Failed: Error: "+regexp.QuoteMeta(test.message)+".*")
			})
		})
	}
}

func TestMissingEnvSourceIsRetriedWithoutBackOff(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", `containers: [{name: c, image: "app:1", envFrom: [{configMapRef: {name: late}}]}]`)
		c.waitFor("web", "0/1 CreateContainerConfigError 0", 1, 2)
		c.wantSteady("web", "0/1 CreateContainerConfigError 0", 5*time.Minute)
		c.createConfigMap("late", nil)
		c.waitFor("web", "1/1 Running 0", 0, 16)
	})
}

func TestUnknownImageUserIsAssumedNotToBeRoot(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", plainSpec+"\nsecurityContext: {runAsNonRoot: true}")
		c.wantAssumed("runAsNonRoot", "app:1")
	})
}

func TestEnvironment(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.createConfigMap("settings", map[string]string{"COLOUR": "red"})
		c.runPod("web", `
			containers:
			- name: c
			  image: app:1
			  resources: {limits: {memory: 64Mi}}
			  envFrom: [{prefix: APP_, configMapRef: {name: settings}}]
			  env:
			  - {name: DERIVED, value: "dark-$(APP_COLOUR)-$(UNSET)"}
			  - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
			  - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
			  - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}`)
		got := c.inPod("web", "echo $DERIVED $IP $NAME $MEMORY")
		wantEqual(c, "the environment", got, "dark-red-$(UNSET) 10.244.1.2 web 64\n")
	})
}

func TestExpansionOfVariablesIsBounded(t *testing.T) {
	withNode(t, func(c *cluster) {
		variables := []string{"{name: V0, value: x}"}
		for i := range 40 {
			variables = append(variables, fmt.Sprintf(`{name: V%d, value: "$(V%d)$(V%[2]d)"}`, i+1, i))
		}
		c.runPod("web", `containers: [{name: c, image: "app:1", env: [`+strings.Join(variables, ", ")+`]}]`)
		wantEqual(c, "the number of pods over the budget", len(c.fleet.TakeOverMemoryBudget()), 1)
		wantEqual(c, "the number after that was taken", len(c.fleet.TakeOverMemoryBudget()), 0)
	})
}

func TestResolvConfFollowsTheDNSPolicy(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.runPod("usual", plainSpec+"\ndnsConfig: {options: [{name: ndots, value: '2'}]}")
		got := c.inPod("usual", "cat /etc/resolv.conf")
		for _, want := range []string{"nameserver 10.96.0.10", "default.svc.cluster.local", "options ndots:2\n"} {
			if !strings.Contains(got, want) {
				c.Errorf("resolv.conf lacks %q:\n%s", want, got)
			}
		}
		c.runPod("on-host", plainSpec+"\nhostNetwork: true")
		wantEqual(c, "resolv.conf", c.inPod("on-host", "cat /etc/resolv.conf"), c.onNode("cat /etc/resolv.conf"))
	})
}
