package manifest

import (
	"context"
	"fmt"
	"os"
	"slices"
)

type outputsKey struct{}

// WithOutputs returns a context under which no Reader reads the files that a command is going to write, under any
// of their names. The command then fails before it can overwrite one of its inputs.
func WithOutputs(ctx context.Context, paths ...string) context.Context {
	earlier, _ := ctx.Value(outputsKey{}).([]string)
	return context.WithValue(ctx, outputsKey{}, slices.Concat(earlier, paths))
}

// CheckNotOutput refuses an input that is one of the context's outputs. A device or a pipe may be both.
func CheckNotOutput(ctx context.Context, input string) error {
	outputs, _ := ctx.Value(outputsKey{}).([]string)
	read, err := os.Stat(input)
	if err != nil || !read.Mode().IsRegular() {
		return nil
	}
	for _, output := range outputs {
		if written, err := os.Stat(output); err == nil && os.SameFile(read, written) {
			return fmt.Errorf("%s is an input, and writing to %s would destroy it; write to another file",
				input, output)
		}
	}
	return nil
}
