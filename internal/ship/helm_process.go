package ship

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/twin"
)

// newRecorder returns a recorder of the real cluster, whose credentials are masked in Helm's output.
func (s *shipment) newRecorder() (*change.Recorder, error) {
	recorder, err := change.NewRecorder(s.cluster.config)
	if err == nil {
		recorder.OnHide = func(values []string) { s.known.Add(values...) }
	}
	return recorder, err
}

// through returns a config whose requests go through a transport.
func through(config *rest.Config, transport http.RoundTripper) *rest.Config {
	config = rest.CopyConfig(config)
	config.Transport = transport
	return config
}

// runHelmForReal runs Helm against config, and shows its output line by line.
func (s *shipment) runHelmForReal(ctx context.Context, c helm.Command, config *rest.Config) (twin.ProgramExit, error) {
	dir, err := s.Scratch()
	if err != nil {
		return twin.ProgramExit{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // closing the record tries again
	output := &lineWriter{say: func(line string) { s.Terminal.Say("helm: " + line) }}
	defer output.flush()
	return c.Run(ctx, helm.RunOptions{Config: config, Dir: dir, Output: output, Known: &s.known})
}

// lineWriter passes on whole lines, without their ends.
type lineWriter struct {
	say     func(string)
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.pending = append(w.pending, data...)
	if end := bytes.LastIndexByte(w.pending, '\n'); end >= 0 {
		for line := range strings.SplitSeq(string(w.pending[:end]), "\n") {
			w.say(line)
		}
		w.pending = w.pending[end+1:]
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.pending) > 0 {
		w.say(string(w.pending))
	}
}
