package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"
)

// serve ARG... starts a twin with those flags, and points KUBECONFIG at it.
// To the rest of the script the twin is a live cluster.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	kubeconfig := ts.MkAbs("kubeconfig")
	// The last cat waits for the end of the test.
	const program = `cat "$KUBECONFIG" >"$0.new" && mv "$0.new" "$0" && cat`
	line := slices.Concat([]string{"kubedry", "try"}, args, []string{"--", "sh", "-c", program, kubeconfig})
	cmd := exec.Command("env", line...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "KUBEDRY_OFFLINE", "KUBEDRY_HOME"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	var output bytes.Buffer
	cmd.Stderr = &output
	_, err := cmd.StdinPipe()
	ts.Check(errors.Join(err, cmd.Start()))
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for _, err := os.Stat(kubeconfig); err != nil; _, err = os.Stat(kubeconfig) {
		select {
		case err := <-ended:
			ts.Fatalf("the twin ended (%v): %s", err, &output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	ts.Defer(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		<-ended
	})
	ts.Setenv("KUBECONFIG", kubeconfig)
}

// clusterVariable names a script that takes "up NODES", "exec PROGRAM..." and "down", and keeps
// the API server's audit log in /run/cluster/audit.log.
const clusterVariable = "KUBEDRY_TEST_CLUSTER"

// installing keeps two clusters from starting at once, since each may install packages.
var installing sync.Mutex

// cluster up NODES | down starts or stops a real cluster of the script's own.
func realCluster(ts *testscript.TestScript, _ bool, args []string) {
	// The script installs packages, so it gets the test's own environment.
	run := func(args ...string) ([]byte, error) {
		cmd := exec.Command(os.Getenv(clusterVariable), args...)
		cmd.Env = append(os.Environ(), "REAL_CLUSTER_DIR="+ts.MkAbs("real"))
		return cmd.CombinedOutput()
	}
	ts.Setenv("REAL_CLUSTER_DIR", "")
	ts.Setenv("KUBECONFIG", os.DevNull)
	if args[0] == "up" {
		installing.Lock()
		defer installing.Unlock()
		ts.Defer(func() { _, _ = run("down") })
		ts.Setenv("REAL_CLUSTER_DIR", ts.MkAbs("real"))
		ts.Setenv("KUBECONFIG", "")
	}
	output, err := run(args...)
	if err != nil && args[0] == "up" { // a 1.34 kubelet may die of a race in its own start
		ts.Logf("trying again after %v: %s", err, output)
		output, err = run(args...)
	}
	if err != nil {
		ts.Fatalf("%v: %s", err, output)
	}
	if args[0] == "up" {
		waitForUntaintedNodes(ts)
	}
}

// waitForUntaintedNodes waits until the node controller has removed the not-ready taints, which it may do some seconds
// after the nodes have become ready. A story that began before that would copy those taints, or see its nodes change.
func waitForUntaintedNodes(ts *testscript.TestScript) {
	const taintKeys = "jsonpath={.items[*].spec.taints[*].key}"
	untainted := func(context.Context) (bool, error) {
		err := execInside(ts, []string{"kubectl", "get", "nodes", "--output", taintKeys})
		return ts.ReadFile("stdout") == "", err
	}
	err := wait.PollUntilContextTimeout(context.Background(), time.Second, time.Minute, true, untainted)
	if err != nil {
		ts.Fatalf("waiting for the nodes of the new cluster to lose their taints: %v", err)
	}
}

// execInside runs a program where the real cluster can be reached, if one is up.
func execInside(ts *testscript.TestScript, args []string) error {
	if ts.Getenv("REAL_CLUSTER_DIR") == "" {
		return ts.Exec(args[0], args[1:]...)
	}
	return ts.Exec(os.Getenv(clusterVariable), slices.Concat([]string{
		"exec", "env", "KUBEDRY_OFFLINE=1",
		"PATH=" + ts.Getenv("PATH"), "HOME=" + ts.Getenv("HOME"), "KUBEDRY_HOME=" + ts.Getenv("KUBEDRY_HOME"),
	}, args)...)
}

// inside PROGRAM ARG... is exec beside the real cluster.
func inside(ts *testscript.TestScript, fails bool, args []string) {
	if err := execInside(ts, args); fails != (err != nil) {
		ts.Fatalf("unexpected outcome: %v", err)
	}
}
