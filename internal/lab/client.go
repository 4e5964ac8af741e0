package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	clientexec "k8s.io/client-go/util/exec"

	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/wake"
)

// statusTimeout is how long a lab may take to say how it is.
const statusTimeout = 20 * time.Second

// side returns what reaches the side door of a lab that is running, which stays open when its API is down.
func (l Lab) side() (*rest.Config, record, error) {
	if err := l.Check(); err != nil {
		return nil, record{}, err
	}
	at, err := statedir.ReadJSON[record](l.file(recordFile))
	return &rest.Config{Host: at.Side, BearerToken: at.Token, TLSClientConfig: rest.TLSClientConfig{CAData: at.CA}}, at, err
}

// explain returns why the lab has ended, if it is seen to in a moment, and otherwise err.
func (l Lab) explain(ctx context.Context, err error) error {
	for range time.Second / pollPeriod {
		if ended := l.Check(); ended != nil || wake.After(ctx, pollPeriod) != nil {
			return cmp.Or(ended, err)
		}
	}
	return fmt.Errorf("lab %[1]q does not answer: %[2]w\nEnd it with: kubedry lab down %[1]s", l.Name, err)
}

// call has read take the answer to a request.
func (l Lab) call(ctx context.Context, method, route string, query url.Values, read func(*json.Decoder) error) error {
	config, _, err := l.side()
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, config.Host+route+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return l.explain(ctx, err)
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(response.Body)
		return errors.New(strings.TrimSpace(string(refusal)))
	}
	if err := read(json.NewDecoder(response.Body)); err != nil {
		return l.explain(ctx, err)
	}
	return nil
}

// Status has a Problem if the lab cannot be used.
func (l Lab) Status(ctx context.Context) (status Status) {
	ctx, cancel := context.WithTimeoutCause(ctx, statusTimeout, fmt.Errorf("lab %q does not answer", l.Name))
	defer cancel()
	if err := l.call(ctx, http.MethodGet, statusPath, nil, func(d *json.Decoder) error { return d.Decode(&status) }); err != nil {
		return Status{Name: l.Name, State: l.State(), Problem: err.Error()}
	}
	_, at, _ := l.side() // it has just been read
	status.Name, status.State, status.Server, status.Kubeconfig, status.AuditLog = l.Name, Running, at.Server, l.Kubeconfig(), l.file(auditFile)
	status.PID, _ = l.keeper()
	return status
}

// SetSpeed sets how many times as fast as the wall clock the lab's runs.
func (l Lab) SetSpeed(ctx context.Context, speed float64) error {
	return l.call(ctx, http.MethodPost, speedPath, url.Values{"speed": {fmt.Sprint(speed)}}, func(*json.Decoder) error { return nil })
}

// Power switches a node's machine on or off.
func (l Lab) Power(ctx context.Context, node string, on bool) error {
	return l.call(ctx, http.MethodPost, powerPath, url.Values{"node": {node}, "on": {fmt.Sprint(on)}}, func(*json.Decoder) error { return nil })
}

// Warp runs the lab's clock ahead. If ctx ends first, the clock stays where it has got to.
func (l Lab) Warp(ctx context.Context, by time.Duration, onProgress func(twin.Progress)) (*Warp, error) {
	var last warpNews
	err := l.call(ctx, http.MethodPost, warpPath, url.Values{"by": {by.String()}}, func(d *json.Decoder) (err error) {
		for ; err == nil && last.Result == nil; err = d.Decode(&last) {
			onProgress(twin.Progress{Phase: "warping", Played: last.Played})
		}
		return err
	})
	return last.Result, err
}

// plainWord is one that the node's shell may be left to expand, or an operator.
var plainWord = regexp.MustCompile(`^([\w@%+=:,./*?~-]+|&&|\|\|?|;|2?>>?|2>&1|<)$`)

// script joins a command for a node's shell. One word is a script as it stands. Of several, each
// stays one word, unlike with ssh, and yet patterns, pipes and redirections work as they do there.
func script(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if len(words) > 1 && !plainWord.MatchString(word) {
			words[i] = textfmt.ShellWord(word)
		}
	}
	return strings.Join(words, " ")
}

// Login runs a command, or without one a shell, on a node. It returns the exit status.
func (l Lab) Login(ctx context.Context, node string, command []string, streams remotecommand.StreamOptions) (int, error) {
	config, _, err := l.side()
	if err != nil {
		return 0, err
	}
	address, err := url.Parse(config.Host + loginPath)
	if err != nil {
		return 0, err
	}
	query := url.Values{"node": {node}, "script": {script(command)}, corev1.ExecStdinParam: {"1"}, corev1.ExecStdoutParam: {"1"}}
	if streams.Tty {
		query.Set(corev1.ExecTTYParam, "1")
	} else {
		query.Set(corev1.ExecStderrParam, "1")
	}
	address.RawQuery = query.Encode()
	session, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, address)
	if err != nil {
		return 0, err
	}
	if err = session.StreamWithContext(ctx, streams); err == nil {
		return 0, nil
	}
	if exit, ok := errors.AsType[clientexec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	if _, refusal, ok := strings.Cut(err.Error(), "unable to upgrade connection: "); ok {
		return 0, errors.New(refusal)
	}
	return 0, l.explain(ctx, err)
}
