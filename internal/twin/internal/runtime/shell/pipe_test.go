package shell_test

import (
	"errors"
	"io"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

func TestAFullPipeBlocksItsWriterUntilItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe := shell.NewPipe()
		const chunks = 10
		chunk := make([]byte, 32<<10)
		var written atomic.Int32
		go func() {
			defer pipe.Close()
			for range chunks {
				_, _ = pipe.Write(chunk) // the reader checks what arrives
				written.Add(1)
			}
		}()
		synctest.Wait()
		if got := written.Load(); got != 2 {
			t.Errorf("%d chunks were written with no reader, want 2", got)
		}
		data, err := io.ReadAll(pipe)
		if err != nil || len(data) != chunks*len(chunk) {
			t.Errorf("read %d bytes, %v", len(data), err)
		}
		if _, err := pipe.Write(chunk); !errors.Is(err, syscall.EPIPE) {
			t.Errorf("a write after Close gave %v", err)
		}
	})
}
