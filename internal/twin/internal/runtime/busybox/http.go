package busybox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// httpCall is an HTTP request as wget or curl makes it. Simulated programs use no TLS, whatever the URL's scheme.
type httpCall struct {
	url              string
	method, body     string
	headers          []string
	followsRedirects bool
	// timeout is for the reply, and also for the connection if connectTimeout is 0. Zero means no limit.
	timeout, connectTimeout time.Duration
	// to is the address that was tried last.
	to netip.Addr
}

func (x *httpCall) request(ctx context.Context) (*http.Request, error) {
	if !strings.Contains(x.url, "://") {
		x.url = "http://" + x.url
	}
	if x.body != "" {
		x.method = cmp.Or(x.method, http.MethodPost)
	}
	request, err := http.NewRequestWithContext(ctx, x.method, x.url, strings.NewReader(x.body))
	if err != nil {
		return nil, err
	}
	for _, header := range x.headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Set(name, strings.TrimSpace(value))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// fetch makes a request over the simulated network. The request that it returns is nil only if the URL is not valid.
func (c *Call) fetch(x *httpCall) (*http.Request, *http.Response, error) {
	request, err := x.request(c.Context())
	if err != nil {
		return nil, nil, c.UnsupportedUsage()
	}
	client := http.Client{Transport: kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		conn, err := c.dialURL(r.URL, cmp.Or(x.connectTimeout, x.timeout))
		x.to = conn.to
		if err != nil {
			return nil, err
		}
		if conn.standIn {
			c.NoteGuess(network.ApplicationReply)
		}
		return network.RoundTrip(conn, r, x.timeout)
	})}
	if !x.followsRedirects {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	return request, response, err
}

func isTimeout(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, os.ErrDeadlineExceeded)
}

// writeHead prints the status line and the headers of a response, each after indent.
func writeHead(w io.Writer, indent string, r *http.Response) {
	fmt.Fprintf(w, "%s%s %s\n", indent, r.Proto, r.Status)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		fmt.Fprintf(w, "%s%s: %s\n", indent, name, r.Header.Get(name))
	}
	fmt.Fprintln(w)
}

// saveBody writes to a file, or with the name "-" to standard output.
func (c *Call) saveBody(name string, r *http.Response) error {
	if name == "-" {
		name = "/dev/stdout"
	}
	return c.save(name, r.Body, 0)
}

func wget(c *Call) error {
	timeout, err := c.duration("T", 0)
	if err != nil || len(c.Operands) != 1 {
		return c.UnsupportedUsage()
	}
	x := httpCall{
		url:              c.Operands[0],
		body:             c.Value("post-data"),
		headers:          c.options["header"],
		timeout:          timeout,
		followsRedirects: true,
	}
	request, response, err := c.fetch(&x)
	if x.to.IsValid() && !c.Has("q") {
		address := net.JoinHostPort(x.to.String(), portOf(request.URL))
		fmt.Fprintf(c.Stderr, "Connecting to %s (%s)\n", request.URL.Host, address)
	}
	switch {
	case errors.Is(err, errBadAddress):
		return fmt.Errorf("%w '%s'", errBadAddress, request.URL.Host)
	case isTimeout(err):
		return errors.New("download timed out")
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("can't connect to remote host (%s): %w", x.to, syscall.ECONNREFUSED)
	case err != nil:
		return err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if c.Has("S") {
		writeHead(c.Stderr, "  ", response)
	}
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("server returned error: %s %s", response.Proto, response.Status)
	case c.Has("spider"):
		if !c.Has("q") {
			fmt.Fprintln(c.Stderr, "remote file exists")
		}
		return nil
	}
	_, file := path.Split(request.URL.Path)
	return c.saveBody(cmp.Or(c.Value("O"), file, "index.html"), response)
}

func curl(c *Call) error {
	timeout, err := c.duration("m", 0)
	dialTimeout, badConnect := c.duration("connect-timeout", 0)
	hasOtherVariable := strings.Contains(strings.ReplaceAll(c.Value("w"), "%{http_code}", ""), "%{")
	if err != nil || badConnect != nil || len(c.Operands) != 1 || hasOtherVariable {
		return c.UnsupportedUsage()
	}
	x := httpCall{
		url:              c.Operands[0],
		method:           c.Value("X"),
		body:             c.Value("d"),
		headers:          c.options["H"],
		timeout:          timeout,
		followsRedirects: c.Has("L"),
	}
	if timeout == 0 || dialTimeout < timeout {
		x.connectTimeout = dialTimeout
	}
	if c.Has("I") {
		x.method = http.MethodHead
	}
	fail := func(status int, format string, args ...any) error {
		if !c.Has("s") || c.Has("S") {
			fmt.Fprintf(c.Stderr, "curl: (%d) %s\n", status, fmt.Sprintf(format, args...))
		}
		return shell.ExitStatus(status)
	}
	code := 0
	defer func() {
		c.Printf("%s", strings.ReplaceAll(unescape(c.Value("w")), "%{http_code}", fmt.Sprintf("%03d", code)))
	}()
	request, response, err := c.fetch(&x)
	switch {
	case request == nil:
		return err
	case errors.Is(err, errBadAddress):
		return fail(6, "Could not resolve host: %s", request.URL.Hostname())
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fail(28, "Operation timed out after %d milliseconds", timeout.Milliseconds())
	case isTimeout(err):
		waited := cmp.Or(x.connectTimeout, timeout, connectTimeout)
		return fail(28, "Connection timed out after %d milliseconds", waited.Milliseconds())
	case errors.Is(err, syscall.ECONNREFUSED):
		return fail(7, "Failed to connect to %s port %s: Connection refused",
			request.URL.Hostname(), portOf(request.URL))
	case errors.As(err, new(certificateError)):
		return fail(60, "%v", errors.Unwrap(err))
	case err != nil:
		return fail(52, "Empty reply from server")
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	code = response.StatusCode
	if c.Has("v") {
		writeHead(c.Stderr, "< ", response)
	}
	if c.Has("f") && code >= http.StatusBadRequest {
		return fail(22, "The requested URL returned error: %d", code)
	}
	if c.Has("i") || c.Has("I") {
		writeHead(c.Stdout, "", response)
	}
	return c.saveBody(cmp.Or(c.Value("o"), "-"), response)
}

// httpd serves the files of a directory. Without -f it does so in a process that outlives the command.
func httpd(c *Call) error {
	home := c.Files.Abs(cmp.Or(c.Value("h"), "."))
	if !c.isDirectory(home) {
		return fmt.Errorf("can't change directory to '%s': %w", home, syscall.ENOENT)
	}
	serve := func(p *shell.Process) error {
		files, log := p.Files, p.Stderr
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name := path.Join(home, path.Clean("/"+r.URL.Path))
			status := http.StatusOK
			if info, err := files.Stat(name); err == nil && info.IsDir() {
				name += "/index.html"
			}
			content, err := files.ReadFile(name)
			if err != nil {
				status, content = http.StatusNotFound, "404 Not Found\n"
			}
			if c.Has("v") {
				fmt.Fprintf(log, "%s: url:%s response:%d\n", strings.TrimSuffix(r.RemoteAddr, ":0"), r.URL.Path, status)
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, content)
		})
		if err := c.listen(p, cmp.Or(c.Value("p"), "80"), network.ServeHTTP(handler)); err != nil {
			return err
		}
		return p.Sleep(shell.Forever)
	}
	if c.Has("f") {
		return serve(c.Process)
	}
	if err := c.Fork(true, serve); err != nil {
		return err
	}
	return c.Sleep(roundTrip) // the server is listening by the time that the next command runs
}
