package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/remotecommand"
	kubectlterm "k8s.io/kubectl/pkg/util/term"
)

func (l *labCommands) newSSH() *cobra.Command {
	return &cobra.Command{
		Use:   "ssh NODE [-- COMMAND...]",
		Short: "Get a shell on one of a lab's nodes, even when its API server is down",
		Long: `Run a command on a simulated node, or get a shell there. In the shell, help lists the programs.
The exit status is the command's.`,
		Example: `  kubedry lab ssh worker-1
  kubedry lab ssh worker-1 -- journalctl -u kubelet -n 20
  kubedry lab ssh cp-1 -- 'mv /etc/kubernetes/manifests/kube-scheduler.yaml /root/'`,
		ValidArgsFunction: completeInTurn(completeFrom(l.nodeNames)),
		RunE:              l.ssh,
	}
}

func (l *labCommands) ssh(c *cobra.Command, args []string) error {
	if len(args) == 0 || c.ArgsLenAtDash() == 0 {
		return errors.New("ssh needs a node, as in: kubedry lab ssh worker-1 -- crictl ps")
	}
	node, command := args[0], args[1:]
	chosen, err := l.choose(nil)
	if err != nil {
		return err
	}
	streams := remotecommand.StreamOptions{Stdin: l.con.In, Stdout: l.con.Out, Stderr: l.con.ErrOut}
	login := func() error {
		status, err := chosen.Login(c.Context(), node, command, streams)
		l.con.exitStatus = status
		return err
	}
	tty := kubectlterm.TTY{In: l.con.In, Out: l.con.Out, Raw: true}
	if len(command) > 0 || !tty.IsTerminalIn() {
		return login()
	}
	streams.Tty = true
	streams.Stderr = nil
	if sizes := tty.MonitorSize(tty.GetSize()); sizes != nil {
		streams.TerminalSizeQueue = sizeQueue{sizes}
	}
	return tty.Safe(login)
}

// sizeQueue adapts kubectl's queue of terminal sizes to client-go's, which has a size type of its own.
type sizeQueue struct{ kubectlterm.TerminalSizeQueue }

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	return (*remotecommand.TerminalSize)(q.TerminalSizeQueue.Next())
}
