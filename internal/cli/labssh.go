package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/remotecommand"
	kubectlterm "k8s.io/kubectl/pkg/util/term"
)

func (f *labFlags) sshCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ssh NODE [-- COMMAND...]",
		Short: "Get a shell on one of a lab's nodes, even when its API is down",
		Long:  "Run a command on a simulated node, or get a shell there, in which help lists the programs. The exit status is the command's.",
		Example: `  kubedry lab ssh worker-1
  kubedry lab ssh worker-1 -- journalctl -u kubelet -n 20
  kubedry lab ssh cp-1 -- 'mv /etc/kubernetes/manifests/kube-scheduler.yaml /root/'`,
		ValidArgsFunction: inTurn(f.nodes()),
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 || c.ArgsLenAtDash() == 0 {
				return errors.New("ssh needs a node, as in: kubedry lab ssh worker-1 -- crictl ps")
			}
			l, err := f.choose(nil)
			if err != nil {
				return err
			}
			streams := remotecommand.StreamOptions{Stdin: f.streams.In, Stdout: f.streams.Out, Stderr: f.streams.ErrOut}
			tty := kubectlterm.TTY{In: f.streams.In, Out: f.streams.Out}
			if tty.Raw = len(args) == 1 && tty.IsTerminalIn(); tty.Raw {
				streams.Tty, streams.Stderr = true, nil
				if sizes := tty.MonitorSize(tty.GetSize()); sizes != nil {
					streams.TerminalSizeQueue = sizeQueue{sizes}
				}
			}
			login := func() error {
				status, err := l.Login(c.Context(), args[0], args[1:], streams)
				f.exitWith(status)
				return err
			}
			if !tty.Raw {
				return login()
			}
			return tty.Safe(login)
		},
	}
}

type sizeQueue struct{ kubectlterm.TerminalSizeQueue }

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	return (*remotecommand.TerminalSize)(q.TerminalSizeQueue.Next())
}
