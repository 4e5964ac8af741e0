package lab

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	clientexec "k8s.io/client-go/util/exec"

	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// upgradeRefused comes before the server's own words in the error of
// k8s.io/streaming/pkg/httpstream/spdy/roundtripper.go, which has no type.
const upgradeRefused = "unable to upgrade connection: "

// Login runs a command on a node, or a shell if there is no command. It returns the exit status.
func (l Lab) Login(
	ctx context.Context, node string, command []string, streams remotecommand.StreamOptions,
) (int, error) {
	at, err := l.address()
	if err != nil {
		return 0, err
	}
	shellURL, err := url.Parse(at.Control + twin.ShellPath)
	if err != nil {
		return 0, err
	}
	shellURL.RawQuery = shellQuery(node, scriptOf(command), streams.Tty).Encode()
	session, err := remotecommand.NewSPDYExecutor(at.controlConfig(), http.MethodPost, shellURL)
	if err != nil {
		return 0, err
	}
	err = session.StreamWithContext(ctx, streams)
	if err == nil {
		return 0, nil
	}
	if exit, ok := errors.AsType[clientexec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	if _, refusal, ok := strings.Cut(err.Error(), upgradeRefused); ok {
		return 0, errors.New(refusal)
	}
	return 0, l.explainSilence(ctx, err)
}

func shellQuery(node, script string, tty bool) url.Values {
	query := url.Values{
		twin.ShellNodeParam:    {node},
		twin.ShellScriptParam:  {script},
		corev1.ExecStdinParam:  {"1"},
		corev1.ExecStdoutParam: {"1"},
	}
	if tty {
		query.Set(corev1.ExecTTYParam, "1") // a terminal has no separate standard error
	} else {
		query.Set(corev1.ExecStderrParam, "1")
	}
	return query
}

// unquotedWord matches a word that the node's shell may be left to expand, or an operator of that shell.
var unquotedWord = regexp.MustCompile(`^([\w@%+=:,./*?~-]+|&&|\|\|?|;|2?>>?|2>&1|<)$`)

// scriptOf joins a command for a node's shell. A command of one word is a script as it stands. Of several words each
// stays one word, unlike with ssh, and yet patterns, pipes and redirections work as they do with ssh.
func scriptOf(command []string) string {
	if len(command) == 1 {
		return command[0]
	}
	words := slices.Clone(command)
	for i, word := range words {
		if !unquotedWord.MatchString(word) {
			words[i] = textfmt.ShellWord(word)
		}
	}
	return strings.Join(words, " ")
}
