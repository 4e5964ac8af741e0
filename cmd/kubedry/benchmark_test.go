package main

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// BenchmarkRehearse times whole runs of the binary, and reports the peak memory of its larger process.
// KUBEDRY_BENCH_MANIFEST adds a manifest of your own, which is applied to the lab.
func BenchmarkRehearse(b *testing.B) {
	cases := [][]string{
		{"storm", "apply", "-f", "../../examples/sysctl-storm.yaml", "--against=lab"},
		{"rollout", "set", "image", "deploy/web", "web=nginx:1.29", "--against=../../examples/shop.yaml"},
		{"snapshot", "-n", "shop", "set", "image", "deploy/web", "app=acme/web:2", "--against=../../internal/snapshot/testdata/format-1.snapshot"},
	}
	if manifest := os.Getenv("KUBEDRY_BENCH_MANIFEST"); manifest != "" {
		cases = append(cases, []string{"manifest", "apply", "-f", manifest, "--against=lab"})
	}
	for _, c := range cases {
		b.Run(c[0], func(b *testing.B) {
			var peak int64
			for b.Loop() {
				cmd := exec.Command("kubedry", c[1:]...)
				cmd.Env = append(os.Environ(), "KUBEDRY_OFFLINE=1", "KUBEDRY_HOME="+b.TempDir())
				if output, err := cmd.CombinedOutput(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == 2 {
					b.Fatalf("%v: %s", err, output)
				}
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			if runtime.GOOS != "darwin" { // which alone counts in bytes
				peak <<= 10
			}
			b.ReportMetric(float64(peak>>20), "peak-MiB")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
		})
	}
}

// BenchmarkLab times lab up, and a warp of ten idle minutes.
func BenchmarkLab(b *testing.B) {
	b.Setenv("KUBEDRY_OFFLINE", "1")
	b.Setenv("KUBEDRY_HOME", b.TempDir())
	run := func(args ...string) float64 {
		began := time.Now()
		if output, err := exec.Command("kubedry", append([]string{"lab"}, args...)...).CombinedOutput(); err != nil {
			b.Errorf("%v: %s", err, output)
		}
		return time.Since(began).Seconds()
	}
	var up, warp float64
	for b.Loop() {
		up += run("up")
		warp += run("warp", "10m")
		run("down")
	}
	b.ReportMetric(up/float64(b.N), "s/up")
	b.ReportMetric(warp/float64(b.N), "s/warp")
}
