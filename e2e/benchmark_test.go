package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// docs/performance.md explains these benchmarks, and has their figures.

const (
	// programVariable names the kubedry that is measured, such as a release build. The default is this test's own.
	programVariable = "KUBEDRY_TEST_PROGRAM"
	// baselineVariable names another kubedry, which is measured beside it.
	baselineVariable = "KUBEDRY_TEST_BASELINE"
)

func measuredProgram() string { return cmp.Or(os.Getenv(programVariable), "kubedry") }

// work is a command of kubedry that a benchmark measures.
type work struct {
	args []string
	// status is the exit status, and so the verdict, that the command must have.
	status int
	// check fails the benchmark unless the output shows that the work was done. It returns how many pods each
	// rehearsal played.
	check func(*testing.B, measurement) (podsPlayed []int)
}

// cost is the mean time and number of pods of a command's rehearsals, and its peak memory.
type cost struct{ seconds, pods, peak float64 }

func (w work) costWith(b *testing.B, program string) cost {
	m := measureWithStatus(b, w.status, program, slices.Concat(w.args, []string{"--report=json"})...)
	played := w.check(b, m)
	c := cost{seconds: m.took.Seconds() / float64(len(played)), peak: m.peak}
	for _, pods := range played {
		c.pods += float64(pods) / float64(len(played))
	}
	return c
}

func (c cost) figures() map[string]float64 {
	return map[string]float64{"s": c.seconds, "MiB": c.peak, "pods-played": c.pods}
}

// besideBaseline returns the figures of some work. If there is a baseline, they say how many times as fast it is.
func (w work) besideBaseline(b *testing.B) map[string]float64 {
	own := w.costWith(b, measuredProgram())
	result := own.figures()
	if program := os.Getenv(baselineVariable); program != "" {
		baseline := w.costWith(b, program)
		result["s-baseline"], result["MiB-baseline"] = baseline.seconds, baseline.peak
		result["x-baseline"] = baseline.seconds / own.seconds
	}
	return result
}

func (w work) benchmark(b *testing.B) {
	figures(b, func() map[string]float64 { return w.besideBaseline(b) })
}

// showing returns a check that a rehearsal's report shows something.
func showing(what string, shows func(report.Report) bool) func(*testing.B, measurement) []int {
	return func(b *testing.B, m measurement) []int {
		r := decoded[report.Report](b, m)
		if !shows(r) {
			b.Fatalf("the report does not show %s: %.4000s", what, m.stdout)
		}
		return []int{r.PodsPlayed()}
	}
}

// isRolledOut reports whether a Deployment has got new pods, and all its pods are ready.
func isRolledOut(r report.Report) bool {
	return len(r.Changes) == 1 &&
		slices.ContainsFunc(r.Timeline, func(m report.Moment) bool { return m.Reason == "ScalingReplicaSet" }) &&
		slices.ContainsFunc(r.Workloads, func(w report.Workload) bool {
			return w.Object == r.Changes[0].Object && w.Desired > 0 && w.ReadyAfter == w.Desired
		})
}

// isDrained reports whether many pods were evicted, and all are replaced.
func isDrained(r report.Report) bool {
	evicted := kube.Filter(r.Changes, func(c report.Change) bool { return c.Action == report.Evicted })
	isShort := func(w report.Workload) bool { return w.ReadyAfter < w.Desired }
	return len(evicted) >= podsPerApplication && len(r.Workloads) > 0 && !slices.ContainsFunc(r.Workloads, isShort)
}

// BenchmarkRehearse times small rehearsals, from start to verdict. The storm is the README's example.
func BenchmarkRehearse(b *testing.B) {
	isolate(b)
	b.Run("storm", work{
		args:   []string{"apply", "-f", "../examples/sysctl-storm.yaml", "--against=lab"},
		status: 1,
		check: showing("a storm", func(r report.Report) bool {
			return len(r.Findings) == 1 && r.Findings[0].Code == report.PodStorm
		}),
	}.benchmark)
	b.Run("rollout", work{
		args:  []string{"set", "image", "deploy/web", "web=nginx:1.29", "--against=../examples/shop.yaml"},
		check: showing("a rollout", isRolledOut),
	}.benchmark)
	b.Run("snapshot", work{
		args:  []string{"set", "image", "-nshop", "deploy/web", "app=acme/web:2", "--against=../" + managedSnapshot},
		check: showing("a rollout", isRolledOut),
	}.benchmark)
}

// BenchmarkReady has a twin and KWOK each go from nothing to Ready pods.
func BenchmarkReady(b *testing.B) {
	isolate(b)
	for _, size := range []struct{ nodes, pods int }{{3, 30}, {100, 2000}} {
		b.Run(fmt.Sprintf("pods=%d", size.pods), func(b *testing.B) {
			nodes := newGenerator(b).nodes(size.nodes).file()
			applications := newGenerator(b).applications(size.pods, false).file()
			create := work{
				args: []string{"create", "--validate=false", "-f", applications, "--against", nodes},
				check: func(b *testing.B, m measurement) []int {
					ready := 0
					for _, w := range decoded[report.Report](b, m).Workloads {
						ready += w.ReadyAfter
					}
					if ready != size.pods {
						b.Fatalf("%d pods are Ready", ready)
					}
					return []int{ready}
				},
			}
			figures(b, func() map[string]float64 {
				result := create.besideBaseline(b)
				if peer := inKWOK(b, size.pods, nodes, applications).Seconds(); peer > 0 {
					result["s-KWOK"], result["x-KWOK"] = peer, peer/result["s"]
				}
				return result
			})
		})
	}
}

// BenchmarkIdle warps a lab of the built-in cluster through an hour.
func BenchmarkIdle(b *testing.B) {
	isolate(b)
	figures(b, func() map[string]float64 {
		up := measure(b, measuredProgram(), "lab", "up")
		defer measure(b, measuredProgram(), "lab", "down")
		warp := measure(b, measuredProgram(), "lab", "warp", "1h")
		return map[string]float64{
			"s-up": up.took.Seconds(), "s": warp.took.Seconds(),
			"x-real-time": float64(time.Hour) / float64(warp.took),
		}
	})
}

// BenchmarkLarge works on generated snapshots with 30 pods to a node.
func BenchmarkLarge(b *testing.B) {
	isolate(b)
	snapshots := newGeneratedSnapshots(b)
	row := func(name string, nodes int, workOn func(against string) work) {
		b.Run(fmt.Sprintf("%s/nodes=%d", name, nodes), func(b *testing.B) {
			cluster := generatedCluster{nodes: nodes, scattered: name == "drain-scattered"}
			workOn("--against=" + snapshots.of(b, cluster)).benchmark(b)
		})
	}
	for _, nodes := range []int{100, 1000} {
		row("set-image", nodes, setImage)
		row("drain", nodes, drainNode)
		row("drain-scattered", nodes, drainNode)
		row("why", nodes, diagnose)
		row("node-loss", nodes, loseNode)
	}
	row("sweep-drain", 100, sweepTenNodes)

	// A baseline may need more memory for this than the machine has, so it is compared with a smaller cluster.
	b.Run("set-image/nodes=5000", func(b *testing.B) {
		small := setImage("--against=" + snapshots.of(b, generatedCluster{nodes: 1000}))
		large := setImage("--against=" + snapshots.of(b, generatedCluster{nodes: 5000}))
		figures(b, func() map[string]float64 {
			result := large.costWith(b, measuredProgram()).figures()
			result["x-time-of-1000"] = result["s"] / small.costWith(b, measuredProgram()).seconds
			return result
		})
	})
}

func setImage(against string) work {
	return work{
		args:  []string{"set", "image", "-n", "team-0-1", "deploy/app-2", "app=registry.example/app:4.3", against},
		check: showing("a rollout", isRolledOut),
	}
}

func drainNode(against string) work {
	return work{
		args:  []string{"drain", "node-0-1", "--ignore-daemonsets", "--delete-emptydir-data", against},
		check: showing("a drain", isDrained),
	}
}

// sweepTenNodes drains every tenth of 100 nodes. Its seconds are those for one node.
func sweepTenNodes(against string) work {
	return work{
		args: []string{"sweep", "drain", "--shard=0/10", against},
		check: func(b *testing.B, m measurement) (podsPlayed []int) {
			for _, trial := range decoded[report.Sweep](b, m).Trials {
				if trial.Report != nil && isDrained(*trial.Report) {
					podsPlayed = append(podsPlayed, trial.Report.PodsPlayed())
				}
			}
			if len(podsPlayed) != 10 {
				b.Fatalf("%d nodes were drained", len(podsPlayed))
			}
			return podsPlayed
		},
	}
}

// diagnose plays no pod. It must read them all, and find no error.
func diagnose(against string) work {
	return work{
		args: []string{"why", "--all-namespaces", against},
		check: func(b *testing.B, m measurement) []int {
			r := decoded[report.Report](b, m)
			if r.Source.Nodes == 0 || r.Source.Pods < 30*r.Source.Nodes {
				b.Fatalf("it has read %d nodes and %d pods", r.Source.Nodes, r.Source.Pods)
			}
			return []int{0}
		},
	}
}

// loseNode switches a node off, and plays 15 minutes.
func loseNode(against string) work {
	return work{
		args: []string{
			"what-if", "long-node-loss", "node-0-1", "--faults=testdata/benchmark/fault.yaml",
			"--horizon=20m", against,
		},
		check: showing("15 minutes in which workloads change", func(r report.Report) bool {
			return time.Duration(r.Played) >= 15*time.Minute && len(r.Workloads) > 0
		}),
	}
}
