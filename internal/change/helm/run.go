package helm

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin"
)

// ReadValues returns the command with the content of its files of values, so that each run gets the same.
// That covers pipes and standard input. Helm itself fetches the values that are given by a URL.
func (c Command) ReadValues(ctx context.Context, stdin io.Reader) (Command, error) {
	reader := manifest.Reader{Stdin: stdin}
	c.files = map[string][]byte{}
	var err error
	c.renameFiles(func(name string) string {
		if _, read := c.files[name]; !read && err == nil && !strings.Contains(name, "://") {
			c.files[name], err = reader.Bytes(ctx, name)
		}
		return name
	})
	return c, err
}

// renameFiles returns the command with another name for each file of --values and --set-file.
func (c Command) renameFiles(rename func(name string) string) Command {
	c.flags = slices.Clone(c.flags)
	for i, f := range c.flags {
		// Helm is left to read a name that needs quotes or escapes.
		if f.name != "values" && f.name != "set-file" || f.value == "" || strings.ContainsAny(f.value, `"\{`) {
			continue
		}
		items := strings.Split(f.value, ",")
		for j, item := range items {
			if f.name == "values" {
				items[j] = rename(item)
			} else if key, name, hasName := strings.Cut(item, "="); hasName {
				items[j] = key + "=" + rename(name)
			}
		}
		c.flags[i].value = strings.Join(items, ",")
	}
	return c
}

// RunOptions says where Helm is run.
type RunOptions struct {
	// Config leads to the cluster. It must have a Transport.
	Config *rest.Config
	// Dir is a private directory for Helm's files.
	Dir string
	// Output gets what Helm prints, with credentials and the values of Known masked. Known may grow meanwhile.
	Output io.Writer
	Known  *credential.Known
}

// Run runs Helm until it ends or ctx does. A Helm that fails is no error: the exit then has the end of its message.
func (c Command) Run(ctx context.Context, o RunOptions) (twin.ProgramExit, error) {
	copies := map[string]string{}
	for name, content := range c.files {
		path, release, err := program.ReadOnlyFile(o.Dir, content)
		if err != nil {
			return twin.ProgramExit{}, err
		}
		defer release()
		copies[name] = path
	}
	helm, err := program.Find(c.renameFiles(func(name string) string { return cmp.Or(copies[name], name) }).Args())
	if err != nil {
		return twin.ProgramExit{}, err
	}
	helm.Namespace = c.Release.Namespace
	helm.Variables = []string{"HELM_NAMESPACE=" + c.Release.Namespace, "HELM_DRIVER=" + c.Release.Driver}
	helm.Output = o.Output
	helm.Known = o.Known
	exit, err := helm.RunThrough(ctx, o.Config, o.Dir)
	for name, path := range copies {
		exit.Errors = strings.ReplaceAll(exit.Errors, path+":", name+":")
	}
	return exit, err
}
