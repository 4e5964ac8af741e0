package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/server"
)

// TestSoak makes random changes in a twin for each seed, and wants no twin to freeze or crash.
// KUBEDRY_TEST_SEEDS=FIRST-LAST chooses the seeds. A seed decides the changes, and not the order of goroutines.
func TestSoak(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	var first, last int
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("KUBEDRY_TEST_SEEDS"), "1-2"), "%d-%d", &first, &last); err != nil {
		t.Fatal("KUBEDRY_TEST_SEEDS:", err)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			output, err := exec.Command("soak", strconv.Itoa(seed)).CombinedOutput()
			t.Logf("%s", output)
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// soak SEED is one such twin. If that fails, its diagnostic file is left in the temporary directory.
func soak() {
	job := twin.Job[uint64, []string]{Name: "soak", Do: makeRandomChanges}
	if twin.IsChild() {
		server.Main(server.Work{Jobs: []twin.JobHandler{job}})
	}
	seed := must(strconv.ParseUint(os.Args[1], 10, 64))
	config := twin.Config{
		Start:              time.Now(),
		Source:             source.Source{Name: source.LabName, Workers: 2 + int(seed*7%12)},
		StaticControlPlane: seed%2 == 0,
	}
	log, err := twin.Run(context.Background(), twin.Options{Config: config, Home: os.TempDir()}, job, seed)
	fmt.Println(strings.Join(log, "\n"))
	cmdutil.CheckErr(err)
}

// soakChanges are kubectl commands. NODE, APP and COUNT get random values, and -f FILE is in testdata/fixtures/soak.
var soakChanges = []string{
	"create deployment APP --image=app --replicas=COUNT",
	"scale deployment APP --replicas=COUNT",
	"rollout restart deployment",
	"delete deployment APP --cascade=foreground",
	"expose deployment APP --port=80",
	"autoscale deployment APP --max=COUNT --cpu=50%",
	"set resources deployment APP --requests=cpu=COUNT00m",
	"create pdb APP --selector=app=APP --min-available=COUNT",
	"create quota APP --hard=pods=COUNT0,count/widgets.example.com=COUNT",
	"delete quota --all",
	"delete pods --all --force",
	"create cronjob APP --image=app --schedule=@hourly",
	"create job APP --image=app",
	"drain NODE --ignore-daemonsets --force",
	"uncordon NODE",
	"taint nodes --all soak=APP:NoExecute --overwrite",
	"taint nodes --all soak-",
	"delete node NODE",
	"delete namespace soak",
	"apply -f start",
	"apply -f definition",
	"apply -f definition",
	"apply -f widgets",
	"delete -f definition",
	"apply -f webhooks",
	"delete -f webhooks",
}

// soakPauses are the times that may pass between two changes.
var soakPauses = []time.Duration{0, 100 * time.Millisecond, time.Second, 5 * time.Second, 30 * time.Second}

type soaker struct {
	twin.Cluster
	random *rand.Rand
	nodes  []string
}

func (s soaker) fill(text string) string {
	return strings.NewReplacer(
		"NODE", pickOne(s.random, s.nodes),
		"APP", pickOne(s.random, []string{"a", "b"}),
		"COUNT", strconv.Itoa(1+s.random.IntN(9)),
	).Replace(text)
}

func pickOne[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// change starts a command, and does not wait for it: a drain, say, goes on under whatever comes next.
func (s soaker) change(ctx context.Context, line string) (*kubectl.Run, error) {
	args := strings.Fields(line)
	if i := slices.Index(args, "-f"); i >= 0 {
		args[i+1] = "testdata/fixtures/soak/" + args[i+1] + ".yaml"
	}
	command, err := parseKubectl(ctx, "soak", nil, args)
	if err != nil {
		return nil, err
	}
	return kubectl.Start(command, s.Config(), s.Dir())
}

// makeRandomChanges returns what it has done. Most of that may be refused.
// What counts is that the clock gets to the end.
func makeRandomChanges(ctx context.Context, cluster twin.Cluster, seed uint64) (log []string, err error) {
	s := soaker{Cluster: cluster, random: rand.New(rand.NewPCG(seed, 0))}
	client := kubernetes.NewForConfigOrDie(s.Config())
	for _, node := range must(client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).Items {
		s.nodes = append(s.nodes, node.Name)
	}
	start := must(s.change(ctx, "apply -f start"))
	<-start.Done()
	if start.Record().Failure != "" {
		return nil, errors.New(start.Record().Failure)
	}
	time.Sleep(10 * time.Second)
	catalogue := must(fault.Load(ctx))
	for range 30 {
		switch choice := s.random.IntN(15); choice {
		case 0, 1:
			on, share := choice == 0, s.random.Float64()*1.5
			log = append(log, fmt.Sprintf("power %t for %.0f%% of the nodes", on, 100*min(1, share)))
			for _, name := range s.nodes[1:] { // cp-1 comes first, and would take the controllers along
				if machine, err := s.Machine(name); s.random.Float64() < share && err == nil {
					machine.Power(on)
				}
			}
		case 2:
			// Of all the targets that it might take, one is right for the fault.
			f, targets := pickOne(s.random, catalogue), strings.Fields(s.fill("NODE APP soak zone-b"))
			log = append(log, "what-if "+f.Name)
			go func() {
				for _, target := range append(targets, "") {
					whatIf := fault.WhatIf{Fault: f, Selection: fault.Selection{Target: target}}
					request := rehearse.Request{Change: rehearse.ChangeSpec{Fault: &whatIf}, Horizon: 30 * time.Second}
					if _, err := rehearse.Play(ctx, settled{cluster}, request); err == nil {
						return
					}
				}
			}()
		default:
			line := s.fill(pickOne(s.random, soakChanges))
			log = append(log, line)
			if _, err := s.change(ctx, line); err != nil {
				return log, err
			}
		}
		time.Sleep(pickOne(s.random, soakPauses))
	}
	time.Sleep(time.Minute) // in which nodes are missed
	return log, nil
}

// settled is a cluster that a rehearsal need not wait for.
type settled struct{ twin.Cluster }

func (settled) Source() source.Source { return source.Source{Copy: &snapshot.Snapshot{}} }
