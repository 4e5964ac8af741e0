package kubelet

import (
	"strings"
	"testing"
	"time"
)

// logOf returns the log of the latest run of a pod's only container.
func (c *cluster) logOf(pod string) string {
	consoles := c.fleet.worker(c.pod(pod)).allConsoles()
	return consoles[len(consoles)-1].log.Text(-1)
}

func wantContains(c *cluster, what, got, want string) {
	c.Helper()
	if !strings.Contains(got, want) {
		c.Errorf("%s is %q, want it to contain %q", what, got, want)
	}
}

// mistakes has containers that fail in a lab, with the row that kubectl shows for each.
var mistakes = map[string]string{
	`image: ngnix`:                                                 "0/1 ErrImagePull 0",
	`image: "nginx:this-tag-does-not-exist"`:                       "0/1 ErrImagePull 0",
	`image: busybox`:                                               "0/1 Completed 0",
	`image: debian`:                                                "0/1 Completed 0",
	`image: busybox, args: [notexist]`:                             "0/1 RunContainerError 0",
	`image: alpine, command: [/bin/app]`:                           "0/1 RunContainerError 0",
	`image: postgres`:                                              "0/1 Error 0",
	`image: mysql, args: [--port=3307]`:                            "0/1 Error 0",
	`image: busybox, args: [sh, -c, notexist]`:                     "0/1 Error 0",
	`image: nginx, securityContext: {runAsNonRoot: true}`:          "0/1 CreateContainerConfigError 0",
	`image: nginx, livenessProbe: {httpGet: {port: 8080}}`:         "1/1 Running 1",
	`image: httpd, livenessProbe: {httpGet: {port: 80, path: /a}}`: "1/1 Running 1",
	`image: "registry.k8s.io/e2e-test-images/agnhost:2.40", args: [liveness], ` +
		`livenessProbe: {httpGet: {port: 8080, path: /healthz}}`: "1/1 Running 1",
	`image: mysql, env: [{name: MYSQL_ROOT_PASSWORD, value: a}], ` +
		`resources: {limits: {memory: 64Mi}}`: "0/1 OOMKilled 0",
}

func TestMistakesWithWellKnownImagesFailInALab(t *testing.T) {
	for container, row := range mistakes {
		withLabNode(t, func(c *cluster) {
			c.Log(container)
			c.createPod("web", "containers: [{name: c, "+container+"}]")
			c.waitFor("web", row, 0, 60)
		})
	}
}

func TestRehearsalsHaveNoImageProfiles(t *testing.T) {
	for container := range mistakes {
		withNode(t, func(c *cluster) {
			c.Log(container)
			c.runPod("web", "containers: [{name: c, "+container+"}]")
			c.wantSteady("web", "1/1 Running 0", 2*time.Minute)
		})
	}
}

func TestWorkingContainersStayReadyInALab(t *testing.T) {
	for _, container := range []string{
		`image: mongo, readinessProbe: {httpGet: {port: 1, path: /any}}`,
		`image: example.com/team/ngnix, args: [notexist]`,
		`image: busybox, stdin: true, tty: true`,
		`image: busybox, args: [top]`,
		`image: alpine, args: [sh, -c, "apk add bash && bash -c serve"]`,
		`image: busybox, command: [/tools/app], volumeMounts: [{name: v, mountPath: /tools}]`,
		`image: "registry.k8s.io/pause:3.10", securityContext: {runAsNonRoot: true}`,
		`image: nginx, readinessProbe: {exec: {command: [cat, /run/nginx.pid]}}`,
		`image: nginx, command: [sh, -c, "set -e; cat /etc/nginx/mime.types; nginx -g 'daemon off;'"]`,
		`image: nginx, command: [sh, -c, "nginx; sleep 1d"]`,
		`image: httpd, command: [httpd, -DFOREGROUND], readinessProbe: {httpGet: {port: 80}}`,
		`image: redis, readinessProbe: {tcpSocket: {port: 6379}}, livenessProbe: {exec: {command: [redis-cli, ping]}}`,
		`image: redis, args: [--port, "7000"], readinessProbe: {tcpSocket: {port: 7000}}`,
		`image: postgres, env: [{name: POSTGRES_HOST_AUTH_METHOD, value: trust}, {name: PGPORT, value: "5433"}], ` +
			`readinessProbe: {tcpSocket: {port: 5433}}`,
		`image: postgres, args: [-c, port=5434], env: [{name: POSTGRES_PASSWORD_FILE, value: /a}], ` +
			`readinessProbe: {tcpSocket: {port: 5434}}`,
	} {
		withLabNode(t, func(c *cluster) {
			c.Log(container)
			c.createPod("web", "{volumes: [{name: v, emptyDir: {}}], containers: [{name: c, "+container+"}]}")
			c.waitFor("web", "1/1 Running 0", 0, 15)
			c.wantSteady("web", "1/1 Running 0", 2*time.Minute)
		})
	}
}

func TestFailuresSayWhy(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.createPod("box", `{restartPolicy: Never, containers: [{name: c, image: busybox, args: [notexist]}]}`)
		c.createPod("db", `{restartPolicy: Never, containers: [{name: c, image: postgres}]}`)
		c.sleep(10 * time.Second)
		end := c.container("box").State.Terminated
		wantEqual(c, "the exit code", end.ExitCode, 128)
		wantContains(c, "the message", end.Message, `exec: "notexist": executable file not found in $PATH`)
		wantContains(c, "the log", c.logOf("db"), "POSTGRES_PASSWORD is not set")
	})
}

func TestDatabaseNeedsItsPasswordOnlyOnce(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.runPod("db", `containers: [{name: c, image: postgres, env: [{name: POSTGRES_PASSWORD, value: a}]}]`)
		output := c.inPod("db", `unset POSTGRES_PASSWORD; timeout 5 postgres -p 5433`)
		wantContains(c, "the output", output, "ready to accept connections on port 5433")
	})
}

func TestNginxServesItsFiles(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.runPod("plain", `containers: [{name: c, image: nginx, readinessProbe: {httpGet: {port: 80}}}]`)
		wantContains(c, "the default page", c.inPod("plain", "curl -s localhost"), "Welcome to nginx!")
		wantEqual(c, "another path", c.inPod("plain", "curl -s -o /dev/null -w %{http_code} localhost/a"), "404")
		wantContains(c, "the log", c.logOf("plain"), `"GET /a HTTP/1.1" 404`)
		c.inPod("plain", "! nc -z localhost 8080 && rm /usr/share/nginx/html/index.html")
		c.waitFor("plain", "0/1 Running 0", 20, 31)
		c.wantEvents("plain", "Unhealthy: Readiness probe failed: HTTP probe failed with statuscode: 403")

		c.createConfigMap("site", map[string]string{"index.html": "ours"})
		c.runPod("mounted", `
			volumes: [{name: v, configMap: {name: site}}]
			containers: [{name: c, image: nginx, volumeMounts: [{name: v, mountPath: /usr/share/nginx/html}]}]`)
		wantEqual(c, "the mounted page", c.inPod("mounted", "curl -s localhost"), "ours")
		c.deletePod("mounted")
		c.waitFor("mounted", "0/1 Completed 0", 0, 2)
	})
}

func TestNginxReadsItsConfiguration(t *testing.T) {
	const replies = `for url in :80/ :8080/ :8080/healthz; do
			curl -s -o /dev/null -w '%{http_code} ' localhost$url
		done
		curl -s localhost:8080; true`
	for _, test := range []struct{ mountPath, file, content, want string }{
		{"conf.d", "a.conf", "server { listen 8080; root /site; } # listen 80;", "000 200 404 ours"},
		{"conf.d", "a.conf", "server { listen [::]:8080; root /site; location /healthz { return 200; } }",
			"000 200 200 ours"},
		{"conf.d", "a.conf", "server { listen 8080; location / { proxy_pass http://a; } }", "000 200 200 This reply"},
		{"conf.d", "a.conf", "server { root /site; } server { listen 8080; }", "200 200 404 ours"},
		{"", "nginx.conf", "http { include mime.types; server { listen 8080; root /site; } }", "000 200 404 ours"},
		{"templates", "a.conf.template", "server { listen ${PORT}; root /site; }", "200 200 404 "},
		{"conf.d", "a.conf", "server { listen unix:/run/a.sock; }", "200 200 200 This reply"},
	} {
		withLabNode(t, func(c *cluster) {
			c.createConfigMap("conf", map[string]string{test.file: test.content})
			c.createConfigMap("site", map[string]string{"index.html": "ours"})
			c.runPod("web", `
				volumes: [{name: conf, configMap: {name: conf}}, {name: site, configMap: {name: site}}]
				containers:
				- name: c
				  image: nginx
				  env: [{name: PORT, value: "8080"}]
				  volumeMounts:
				  - {name: site, mountPath: /site}
				  - {name: conf, mountPath: /etc/nginx/`+test.mountPath+`}`)
			wantContains(c, "the replies with "+test.content, c.inPod("web", replies), test.want)
		})
	}
}

func TestFilesOfAProgramThatIsNotSimulatedFailNoProbe(t *testing.T) {
	for mountPath, port := range map[string]string{"/usr/share/nginx/html": "80", "/etc/nginx/conf.d": "8080"} {
		withLabNode(t, func(c *cluster) {
			c.createPod("web", `
				volumes: [{name: v, emptyDir: {}}]
				initContainers: [{name: fill, image: "app:1", volumeMounts: [{name: v, mountPath: /out}]}]
				containers:
				- name: c
				  image: nginx
				  volumeMounts: [{name: v, mountPath: `+mountPath+`}]
				  readinessProbe: {httpGet: {port: `+port+`}}`)
			c.waitFor("web", "1/1 Running 0", 0, 20)
			c.wantSteady("web", "1/1 Running 0", time.Minute)
		})
	}
}

func TestShellIsTheImages(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		for name, image := range map[string]string{
			"dash": "nginx", "ash": "nginx:alpine", "box": "busybox", "none": "registry.k8s.io/pause",
		} {
			c.runPod(name, `containers: [{name: c, stdin: true, image: "`+image+`"}]`)
		}
		const script = `echo 'a\tb'; bash -c "echo 'a\tb'"`
		wantEqual(c, "dash's output", c.inPod("dash", script), "a\tb\na\\tb\n")
		wantEqual(c, "ash's output", c.inPod("ash", script), "a\\tb\na\\tb\n")
		for exec, want := range map[string]int{"box bash": 126, "box help": 0, "none date": 126, "dash bash": 0} {
			pod, program, _ := strings.Cut(exec, " ")
			_, status := c.fleet.worker(c.pod(pod)).allConsoles()[0].execSession([]string{program}).collect()
			wantEqual(c, "the status of "+exec, status, want)
		}
	})
}

func TestControlCEndsAScriptThatIsProcess1(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.runPod("load", `
			restartPolicy: Never
			containers:
			- {name: c, image: busybox, stdin: true, tty: true, args: [sh, -c, "while sleep 1; do :; done"]}`)
		_, err := c.fleet.worker(c.pod("load")).allConsoles()[0].terminal.Type([]byte("\x03"))
		c.must(err)
		c.waitFor("load", "0/1 Error 0", 0, 2)
		wantEqual(c, "the exit code", c.container("load").State.Terminated.ExitCode, 130)
	})
}

func TestRequestsCostCPU(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: registry.k8s.io/hpa-example, resources: {limits: {cpu: 500m}}}]`)
		used := func() int64 { return c.fleet.Usage()[0].Running[0].MilliCPU }
		wantEqual(c, "the CPU at rest", used(), 1)
		c.inPod("web", "for i in $(seq 200); do sleep 0.01; wget -q -O- localhost; done")
		wantEqual(c, "the CPU under load", used(), 500)
		c.sleep(20 * time.Second)
		wantEqual(c, "the CPU afterwards", used(), 1)
	})
}
