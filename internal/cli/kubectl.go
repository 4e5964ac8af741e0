package cli

import (
	"cmp"
	"context"
	"maps"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/rehearse/fix"
	"github.com/kubedry/kubedry/internal/report"
)

// kubectlGroup is the ID of the group in which help lists kubectl's commands, at the root and below ship.
const kubectlGroup = "kubectl"

// isKubectlCommand reports whether c is one of kubectl's top-level commands, such as apply or set.
func isKubectlCommand(c *cobra.Command) bool { return c.GroupID == kubectlGroup }

// newKubectlCommands returns kubectl's commands that change a cluster. Running one rehearses it.
func newKubectlCommands(con *console, program string) []*cobra.Command {
	r := newRehearsal(con)
	commands := kubectl.Commands(program, func(c *cobra.Command, line kubectl.Line) error {
		return rehearseKubectl(c, r, line)
	})
	for _, c := range commands {
		c.GroupID = kubectlGroup
		r.addRepeatableTo(c)
		r.addAskFlagTo(c)
		r.addFixFlagTo(c)
		r.source.completeKubectlArgs(c)
	}
	return commands
}

func rehearseKubectl(c *cobra.Command, r *rehearsal, line kubectl.Line) error {
	if err := r.parse(c); err != nil {
		return err
	}
	ctx, connection := c.Context(), r.source.connection
	line.Namespace = r.source.namespace()
	reader := &manifest.Reader{Stdin: r.con.In}
	if r.wantsFix {
		reader.Inputs = map[string][]byte{}
	}
	command, err := interruptible(ctx, func() (kubectl.Invocation, error) { return line.LoadFrom(ctx, reader) })
	if err != nil {
		return err
	}
	options, err := r.twinOptions(ctx, live.Options{Namespaces: command.Namespaces, Kubelets: true})
	if err != nil {
		return err
	}
	command.WarningsAsErrors = connection.warningsAsErrors
	command.DefaultNamespace = options.Source.Namespace()
	// A real cluster may authorize by more than the RBAC that a twin has, so there --as only says who reads.
	if r.source.against != "" {
		command.As = rest.ImpersonationConfig{
			UserName: *connection.Impersonate,
			UID:      *connection.ImpersonateUID,
			Groups:   *connection.ImpersonateGroup,
		}
	}
	if r.askWebhooks {
		options.WebhookAnswers, err = r.askAbout(ctx, command, options.Source.Copy)
		if err != nil {
			return err
		}
	}
	return r.runWithFiles(ctx, options, rehearse.ChangeSpec{Kubectl: &command}, changeFiles{
		locate: func(result report.Report) {
			manifest.Locate(command.Manifests, namespaceOf(command), result.Findings, result.Changes)
		},
		editable: func() fix.Files { return filesOf(line, command, reader.Inputs) },
	})
}

// filesOf returns the files in which a command's objects are written. inputs has all that was read to load its line.
func filesOf(line kubectl.Line, command kubectl.Invocation, inputs map[string][]byte) fix.Files {
	if !line.WritesManifests() {
		return fix.Files{}
	}
	rebuild := func(ctx context.Context, replaced map[string][]byte) (rehearse.ChangeSpec, error) {
		reader := &manifest.Reader{Inputs: maps.Clone(inputs)}
		maps.Copy(reader.Inputs, replaced)
		loaded, err := line.LoadFrom(ctx, reader)
		patched := command
		patched.Line, patched.Manifests = loaded.Line, loaded.Manifests
		return rehearse.ChangeSpec{Kubectl: &patched}, err
	}
	return fix.Files{Documents: fix.DocumentsOf(command.Manifests, inputs, namespaceOf(command)), Rebuild: rebuild}
}

// namespaceOf returns the namespace of a command's objects that name none.
func namespaceOf(command kubectl.Invocation) string {
	return cmp.Or(command.Namespace, command.DefaultNamespace, metav1.NamespaceDefault)
}

// loadKubectlInput reads the files that a kubectl command line names, and standard input if the line names it.
func loadKubectlInput(ctx context.Context, con *console, line kubectl.Line) (kubectl.Invocation, error) {
	return interruptible(ctx, func() (kubectl.Invocation, error) { return line.Load(ctx, con.In) })
}
