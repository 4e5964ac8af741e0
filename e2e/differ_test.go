package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/printers"
	printersinternal "k8s.io/kubernetes/pkg/printers/internalversion"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/server"
)

// TestFidelity is the differential suite, which docs/fidelity.md describes.
func TestFidelity(t *testing.T) {
	needRealCluster(t)
	runScripts(t, "testdata/fidelity")
}

// differingFile has the names of the scenarios whose two sides differed, in differ's working directory.
const differingFile = "differing"

// fidelity NODES FILE all|quick plays scenarios in a new real cluster, and then in twins. A busy machine can upset a
// real kubelet in any way, so what differs is played once more, in another new cluster. A fault of the twin differs
// both times.
func fidelity(ts *testscript.TestScript, _ bool, args []string) {
	nodes, file, chosen := args[0], args[1], args[2:]
	play := func() error {
		realCluster(ts, false, []string{"up", nodes})
		ts.Check(execInside(ts, slices.Concat([]string{"differ", "real", file}, chosen)))
		realCluster(ts, false, []string{"down"})
		// The twins run outside the cluster's namespaces, in which the kernel would refuse an operator's sandbox.
		return ts.Exec("differ", slices.Concat([]string{"twin", file}, chosen)...)
	}
	failure := play()
	differing, err := os.ReadFile(ts.MkAbs(differingFile))
	if err != nil { // all agreed, or the run broke off
		ts.Check(failure)
		return
	}
	chosen = strings.Fields(string(differing))
	ts.Check(play())
}

// suite is the file of scenarios.
type suite struct {
	Assume assumptions.File
	// Operator has ./testoperator run on both sides.
	Operator bool
	// Web is the Deployment that every scenario starts with, if any, and Always has the other objects that it does.
	Web       json.RawMessage
	Always    []json.RawMessage
	Scenarios []scenario
}

// scenario has the namespace of its name.
type scenario struct {
	Name string
	// Want is the outcome that both sides must have.
	Want string
	// Quick is set on those that every test run has.
	Quick bool
	// OwnNode gives it a node, NODE, that web's pods prefer and no other scenario sees.
	OwnNode bool
	// Last has it wait until the scenarios before it have ended, since its change would reach them.
	Last bool
	// Web is a strategic merge patch that makes web differ from the start, and Given has further objects.
	Web   json.RawMessage
	Given []json.RawMessage

	// The change is one of these: a patch for the spec of web's pods or of its container, objects to apply,
	// kubectl's arguments, or a fault for NODE.
	Pod, Container json.RawMessage
	Apply          []json.RawMessage
	Run, Fault     string
	Horizon        report.Duration
	// Namespace is where the change is made, if not in the scenario's own.
	Namespace string

	// Exceptions has what the two sides may differ in.
	Exceptions []exception

	node string
}

// realSide is what a scenario did on real kubelets.
type realSide struct {
	Node    string
	Copy    *snapshot.Snapshot
	Request rehearse.Request
	Real    report.Report
}

// differ real|twin FILE all|quick|NAME... plays one side of some scenarios. The real side comes first, and is kept in
// the working directory. The other is played in a twin of the cluster as it was just before, and is compared with it.
func differ() {
	if twin.IsChild() {
		watched := rehearse.Job
		watched.Do = playWatched
		server.Main(server.Work{Jobs: []twin.JobHandler{watched, rehearse.ControlJob}})
	}
	ctx, policy := context.Background(), report.Policy{FailOn: report.Error}
	side, file, chosen := os.Args[1], os.Args[2], sets.New(os.Args[3:]...)
	var all suite
	cmdutil.CheckErr(yaml.UnmarshalStrict(must(os.ReadFile(file)), &all))
	all.Scenarios = kube.Filter(all.Scenarios, func(s scenario) bool {
		return chosen.HasAny("all", s.Name) || s.Quick && chosen.Has("quick")
	})
	play := all.playInTwins
	if side == "real" {
		play = all.playForReal
	}
	if err := play(ctx, policy); err != nil {
		log.Fatal(err)
	}
}

// playInTwins prints how the two sides compare. If any differ, it writes differingFile and returns the differences.
func (all suite) playInTwins(ctx context.Context, policy report.Policy) error {
	pairs := make([]pair, len(all.Scenarios))
	var twins errgroup.Group
	twins.SetLimit(twin.MaxParallel(0))
	for i, s := range all.Scenarios {
		twins.Go(func() error {
			var r realSide
			cmdutil.CheckErr(json.Unmarshal(must(os.ReadFile(s.Name+".json")), &r))
			config := twin.Config{Assumptions: all.Assume}
			if all.Operator {
				config.Operators = operatorSettings()
			}
			config.StartFrom(source.Source{Copy: r.Copy})
			outcome, err := rehearse.Run(ctx, twin.Options{Config: config, Home: "."}, r.Request, policy)
			s.node = r.Node
			pairs[i] = pair{s, r.Real, outcome.Report}
			return err
		})
	}
	if err := twins.Wait(); err != nil {
		return err
	}
	differing, err := compare(os.Stdout, pairs)
	if err != nil {
		cmdutil.CheckErr(os.WriteFile(differingFile, []byte(strings.Join(differing, "\n")), 0o600))
	}
	return err
}

// sideBySide is how many scenarios are played for real at a time. More would starve the kubelets of a small machine.
const sideBySide = 24

func (all suite) playForReal(ctx context.Context, policy report.Policy) error {
	if all.Operator {
		if err := installOperator(ctx); err != nil {
			return err
		}
	}
	all.assignNodes()
	var playing errgroup.Group
	playing.SetLimit(sideBySide)
	for _, s := range all.Scenarios {
		if s.Last {
			if err := playing.Wait(); err != nil {
				return err
			}
		}
		playing.Go(func() error { return all.playOneForReal(ctx, s, policy) })
	}
	return playing.Wait()
}

// playOneForReal writes a scenario's realSide to the working directory.
func (all suite) playOneForReal(ctx context.Context, s scenario, policy report.Policy) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var cluster twin.Cluster = all.viewOf(s)
	if all.Operator {
		cluster = withRealOperator{cluster}
	}
	if err := all.setUp(ctx, s, cluster.Config()); err != nil {
		return fmt.Errorf("%s: waiting for the pods that it starts with: %w", s.Name, err)
	}
	r := realSide{Node: s.node, Request: s.request(ctx)}
	r.Copy = must(live.Read(ctx, cluster.Config(), live.Options{Kubelets: true}))
	r.Real = must(playWatched(ctx, cluster, r.Request)).Report
	policy.Decide(&r.Real)
	// This makes room for the next scenario, and ends a storm of rejected pods.
	if all.Operator {
		realKubectl(s.Name, nil, "delete", "caches", "--all")
	}
	realKubectl(s.Name, nil, "delete", "deployments,statefulsets,daemonsets,jobs,pods", "--all", "--wait=false")
	return statedir.WriteJSON(s.Name+".json", r)
}

func (s scenario) request(ctx context.Context) rehearse.Request {
	request := rehearse.Request{Horizon: cmp.Or(time.Duration(s.Horizon), 5*time.Minute)}
	if s.Container != nil {
		s.Pod = fmt.Appendf(nil, `{"containers":[{"name":"app",%s]}`, s.Container[1:])
	}
	args := strings.Fields(strings.ReplaceAll(s.Run, "NODE", s.node))
	switch {
	case s.Fault != "":
		named := must(must(fault.Load(ctx)).Named(s.Fault))
		request.Change.Fault = &fault.WhatIf{Fault: named, Selection: fault.Selection{Target: s.node}}
		return request
	case s.Pod != nil:
		args = []string{"patch", "deployment", "web", "-p", fmt.Sprintf(`{"spec":{"template":{"spec":%s}}}`, s.Pod)}
	case s.Apply != nil:
		args = []string{"apply", "-f", "-"}
	}
	request.Change.Kubectl = new(must(parseKubectl(ctx, cmp.Or(s.Namespace, s.Name), s.stream(s.Apply), args)))
	return request
}

func (s scenario) stream(objects []json.RawMessage) (all []byte) {
	for _, o := range objects {
		all = append(all, bytes.ReplaceAll(o, []byte("NODE"), []byte(s.node))...)
	}
	return all
}

func parseKubectl(ctx context.Context, namespace string, stdin []byte, args []string) (kubectl.Invocation, error) {
	var command kubectl.Invocation
	root := &cobra.Command{}
	root.AddCommand(kubectl.Commands("kubectl", func(_ *cobra.Command, line kubectl.Line) (err error) {
		line.Namespace = namespace
		command, err = line.Load(ctx, bytes.NewReader(stdin))
		return err
	})...)
	root.SetArgs(args)
	err := root.Execute()
	return command, err
}

// statusesReason is the reason of a moment whose message has each status that kubectl would have shown for a pod,
// in the order of first showing.
const statusesReason = "Statuses"

// then stands between two statuses in such a message.
const then = " > "

// playWatched is rehearse.Play, with such a moment for each pod that changes.
func playWatched(ctx context.Context, cluster twin.Cluster, request rehearse.Request) (rehearse.Outcome, error) {
	var mu sync.Mutex
	seen := map[kube.Ref][]string{}
	table := printers.NewTableGenerator().With(printersinternal.AddHandlers)
	see := func(object any) {
		var pod core.Pod
		cmdutil.CheckErr(legacyscheme.Scheme.Convert(object, &pod, nil))
		// The trial of the next pod deletes by force, and whether it picks an old pod or a new one is left to chance.
		if ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0))) {
			return
		}
		cells := must(table.GenerateTable(&pod, printers.GenerateOptions{})).Rows[0].Cells
		status, key := fmt.Sprint(cells[2]), kube.KindPod.Of(&pod)
		if status == string(corev1.PodRunning) {
			status += fmt.Sprint(" ", cells[1])
		}
		mu.Lock()
		defer mu.Unlock()
		key.Name += "/" + string(pod.UID)
		if !slices.Contains(seen[key], status) {
			seen[key] = append(seen[key], status)
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, now any) { see(now) }}
	must(cluster.Informers().Core().V1().Pods().Informer().AddEventHandler(handler))
	outcome, err := rehearse.Play(ctx, cluster, request)
	mu.Lock()
	defer mu.Unlock()
	for pod, statuses := range seen {
		if len(statuses) > 1 && pod.Namespace != metav1.NamespaceSystem {
			moment := report.Moment{Object: pod, Reason: statusesReason, Message: strings.Join(statuses, then)}
			outcome.Report.Timeline = append(outcome.Report.Timeline, moment)
		}
	}
	return outcome, err
}
