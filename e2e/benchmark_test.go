package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/report"
)

// docs/performance.md explains these benchmarks, and has their figures.

// measurement is a program's run. Its peak is that of the largest process that it waited for, in MiB.
type measurement struct {
	took   time.Duration
	peak   float64
	stdout []byte
}

// measure runs a program, which may exit with 1.
func measure(b *testing.B, program string, args ...string) measurement {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	began := time.Now()
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil && (program != "kubedry" || cmd.ProcessState.ExitCode() != 1) {
		b.Fatalf("%s %v: %v: %s%s", program, args, err, stdout, &stderr)
	}
	return measurement{time.Since(began), peakMiB(cmd.ProcessState), stdout}
}

func peakMiB(ended *os.ProcessState) float64 {
	peak := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" { // which alone counts in bytes
		peak <<= 10
	}
	return float64(peak >> 20)
}

func decoded[T any](b *testing.B, m measurement) (value T) {
	if err := json.Unmarshal(m.stdout, &value); err != nil {
		b.Fatal(err)
	}
	return value
}

// figures runs once for each iteration of the benchmark, and reports the mean of its figures by unit.
func figures(b *testing.B, once func() map[string]float64) {
	sums := map[string]float64{}
	for b.Loop() {
		for unit, value := range once() {
			sums[unit] += value
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}

func isolate(b *testing.B) {
	b.Setenv("KUBEDRY_OFFLINE", "1")
	b.Setenv("KUBEDRY_HOME", b.TempDir())
}

// BenchmarkRehearse times small rehearsals, from start to verdict.
func BenchmarkRehearse(b *testing.B) {
	isolate(b)
	for _, c := range [][]string{
		{"storm", "apply", "-f", "../examples/sysctl-storm.yaml", "--against=lab"},
		{"rollout", "set", "image", "deploy/web", "web=nginx:1.29", "--against=../examples/shop.yaml"},
		{"snapshot", "-n", "shop", "set", "image", "deploy/web", "app=acme/web:2", "--against=../" + managedSnapshot},
	} {
		b.Run(c[0], func(b *testing.B) {
			figures(b, func() map[string]float64 {
				m := measure(b, "kubedry", c[1:]...)
				return map[string]float64{"s": m.took.Seconds(), "MiB": m.peak}
			})
		})
	}
}

// BenchmarkReady has a twin and KWOK each go from nothing to Ready pods.
func BenchmarkReady(b *testing.B) {
	isolate(b)
	for _, size := range []struct{ nodes, pods int }{{3, 30}, {100, 2000}} {
		b.Run(fmt.Sprintf("pods=%d", size.pods), func(b *testing.B) {
			nodes := newGenerator(b).nodes(size.nodes).file()
			applications := newGenerator(b).applications(size.pods, false).file()
			figures(b, func() map[string]float64 {
				m := measure(b, "kubedry", "create", "--validate=false", "-f", applications,
					"--against", nodes, "--report=json")
				ready := 0
				for _, w := range decoded[report.Report](b, m).Workloads {
					ready += w.ReadyAfter
				}
				if ready != size.pods {
					b.Fatalf("%d pods are Ready", ready)
				}
				result := map[string]float64{"s": m.took.Seconds(), "MiB": m.peak}
				if peer := inKWOK(b, size.pods, nodes, applications); peer > 0 {
					result["s-KWOK"], result["x-KWOK"] = peer.Seconds(), float64(peer)/float64(m.took)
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
		up := measure(b, "kubedry", "lab", "up")
		defer measure(b, "kubedry", "lab", "down")
		warp := measure(b, "kubedry", "lab", "warp", "1h")
		return map[string]float64{
			"s-up": up.took.Seconds(), "s": warp.took.Seconds(),
			"x-real-time": float64(time.Hour) / float64(warp.took),
		}
	})
}

// BenchmarkNodeLoss loads a snapshot with 30 pods to a node, loses a node and plays 15 minutes.
func BenchmarkNodeLoss(b *testing.B) {
	isolate(b)
	const played = 15 * time.Minute
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			against := "--against=" + generatedSnapshot(b, nodes)
			figures(b, func() map[string]float64 {
				m := measure(b, "kubedry", "what-if", "long-node-loss", "node-0-1", against,
					"--faults=testdata/benchmark/fault.yaml", "--horizon="+played.String(), "--report=json")
				r := decoded[report.Report](b, m)
				if time.Duration(r.Played) != played || len(r.Workloads) == 0 {
					b.Fatalf("%s were played, and %d workloads changed", r.Played, len(r.Workloads))
				}
				return map[string]float64{
					"s": m.took.Seconds(), "MiB": m.peak, "x-real-time": float64(played) / float64(m.took),
				}
			})
		})
	}
}
