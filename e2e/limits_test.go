package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkLimits measures small inputs that ask for more than a limit allows. docs/limits.md has the figures.
func BenchmarkLimits(b *testing.B) {
	isolate(b)
	apply := func(file string) []string { return []string{"apply", "-f", file, "--against=lab"} }
	deployment := func(args ...string) []string {
		return append([]string{"create", "deployment", "d", "--against=lab"}, args...)
	}
	const doubling = "x=x; while :; do x=$x$x; done"
	const fixtures = "testdata/fixtures/limits/"
	for _, c := range []struct {
		name   string
		args   []string
		status int
	}{
		{"script-awk", apply(fixtures + "script-awk.yaml"), 3},
		{"script-variables", apply(fixtures + "script-variables.yaml"), 3},
		{"many-scripts", deployment("--image=busybox", "--replicas=300", "--", "sh", "-c", doubling), 3},
		{"statefulset", apply(fixtures + "statefulset-huge.yaml"), 2},
		{"job", apply(fixtures + "job-huge.yaml"), 3},
		{"deployment", deployment("--image=nginx", "--replicas=1000000"), 1},
		{"aliases", apply(writeTemporary(b, aliasedConfigMap())), 2},
		{"snapshot", []string{"create", "namespace", "n", "--against", writeTemporary(b, fiveGigabytesPacked(b))}, 2},
	} {
		b.Run(c.name, func(b *testing.B) {
			figures(b, func() map[string]float64 {
				cmd := exec.Command("kubedry", c.args...)
				began := time.Now()
				output, _ := cmd.CombinedOutput()
				ended := cmd.ProcessState
				if ended.ExitCode() != c.status {
					b.Fatalf("exit status %d: %s", ended.ExitCode(), output)
				}
				return map[string]float64{
					"s":     time.Since(began).Seconds(),
					"s-CPU": (ended.UserTime() + ended.SystemTime()).Seconds(),
					"MiB":   peakMiB(ended),
				}
			})
		})
	}
}

func writeTemporary(b *testing.B, data []byte) string {
	path := filepath.Join(b.TempDir(), "input")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// aliasedConfigMap has 4,000 keys that are aliases of one string of 500 KB.
func aliasedConfigMap() []byte {
	text := []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n")
	text = fmt.Appendf(text, "  first: &a %s\n", strings.Repeat("x", 500_000))
	for i := range 4000 {
		text = fmt.Appendf(text, "  k%d: *a\n", i)
	}
	return text
}

// fiveGigabytesPacked is a file of 5 MB. Gzip files that are joined unpack as one.
func fiveGigabytesPacked(b *testing.B) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(bytes.Repeat([]byte(" "), 10_000_000))
	if err := errors.Join(err, w.Close()); err != nil {
		b.Fatal(err)
	}
	return bytes.Repeat(packed.Bytes(), 500)
}
