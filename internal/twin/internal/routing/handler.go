package routing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
	"github.com/kubedry/kubedry/internal/network"
)

const (
	// connectTimeout and readTimeout are how long a proxy waits for a backend.
	connectTimeout = 5 * time.Second
	readTimeout    = time.Minute
	// maxProxies is how many proxies a request may pass. A route can lead back to its own proxy.
	maxProxies   = 10
	forwardedFor = "X-Forwarded-For"
)

// handler answers the requests to one port of a proxy.
type handler struct {
	proxy   *proxy
	port    int32
	objects network.Objects
	// stack is where the connections to backends come from.
	stack *network.Stack
	log   io.Writer
}

func (h handler) verifyCertificate(host string) error {
	if l := h.proxy.listenerFor(h.port, host); l != nil {
		return l.verify(host)
	}
	return errDefaultCertificate
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client, _, _ := net.SplitHostPort(r.RemoteAddr)
	asked := fmt.Sprintf("%s %s %q", client, r.Host, r.Method+" "+r.URL.RequestURI())
	r.Header.Add(forwardedFor, client)
	response, upstream := h.respond(r)
	defer response.Body.Close() //nolint:errcheck // it was only read
	fmt.Fprintf(h.log, "%s %d [%s]\n", asked, response.StatusCode, upstream)
	for name, values := range response.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // the client sees a reply that is cut short
}

// respond returns the response to a request, and the backend that was chosen for it, if any.
func (h handler) respond(r *http.Request) (response *http.Response, upstream string) {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	var chosen *rule
	if l := h.proxy.listenerFor(h.port, host); l != nil {
		chosen = l.ruleFor(host, r)
	}
	if chosen == nil {
		return statusPage(http.StatusNotFound), ""
	}
	if chosen.rewriteTarget != "" {
		r.URL.Path = chosen.rewrite(r.URL.Path)
	}
	for _, filter := range chosen.filters {
		modifyHeaders(r.Header, filter.RequestHeaderModifier)
		if rewrite := filter.URLRewrite; rewrite != nil {
			r.Host, r.URL.Path = cmp.Or(rewrite.Hostname, r.Host), chosen.modifyPath(r.URL.Path, rewrite)
		}
		if redirect := filter.RequestRedirect; redirect != nil {
			response = h.redirect(host, chosen.modifyPath(r.URL.Path, redirect), r.URL.RawQuery, redirect)
		}
	}
	if response == nil {
		response, upstream = h.passOn(r, chosen)
	}
	for _, filter := range chosen.filters {
		modifyHeaders(response.Header, filter.ResponseHeaderModifier)
	}
	return response, upstream
}

// passOn sends a request to one of a rule's backends.
func (h handler) passOn(r *http.Request, chosen *rule) (response *http.Response, upstream string) {
	b, hasBackend := chosen.pickBackend()
	if !hasBackend {
		return statusPage(http.StatusServiceUnavailable), ""
	}
	upstream = b.service.Path() + ":" + b.port.String()
	endpoints := h.endpointsOf(b)
	switch {
	case b.isInvalid:
		return statusPage(http.StatusInternalServerError), upstream
	case len(endpoints) == 0:
		return statusPage(http.StatusServiceUnavailable), upstream
	case len(r.Header.Values(forwardedFor)) > maxProxies:
		return statusPage(http.StatusLoopDetected), upstream
	}
	to := endpoints[rand.IntN(len(endpoints))]
	return h.send(r, to), upstream + " " + to.String()
}

// endpointsOf returns the ready endpoints of a backend. A proxy connects to those, and not to the cluster IP.
func (h handler) endpointsOf(b backend) []netip.AddrPort {
	service := h.objects.Service(b.service.Namespace, b.service.Name)
	if service == nil {
		return nil
	}
	port, exists := kube.FindServicePort(service, b.port)
	if !exists {
		return nil
	}
	var endpoints []netip.AddrPort
	for _, endpoint := range kube.Backends(port, h.objects.EndpointSlicesOf(service)) {
		// The API requires an address.
		if ip, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil {
			endpoints = append(endpoints, netip.AddrPortFrom(ip, uint16(endpoint.Port)))
		}
	}
	return endpoints
}

func (h handler) send(r *http.Request, to netip.AddrPort) *http.Response {
	client := network.Client{Stack: h.stack, OnGuess: func(string) {}}
	server, err := client.Route(to.Addr(), network.TCP(int32(to.Port())))
	if errors.Is(err, network.ErrDropped) {
		time.Sleep(connectTimeout)
		return statusPage(http.StatusGatewayTimeout)
	}
	if err != nil {
		return statusPage(http.StatusBadGateway)
	}
	response, err := network.RoundTrip(server.Connect(h.stack.IPs[0]), r, readTimeout)
	if err != nil {
		return statusPage(http.StatusBadGateway)
	}
	return response
}

// statusPage returns a response of the proxy's own.
func statusPage(code int) *http.Response {
	return &http.Response{
		StatusCode: code,
		Header:     http.Header{"Content-Type": {"text/plain"}},
		Body:       io.NopCloser(strings.NewReader(fmt.Sprintf("%d %s\n", code, http.StatusText(code)))),
	}
}

var portOfScheme = map[string]int32{"http": httpPort, "https": httpsPort}

func (h handler) redirect(host, path, query string, to *gatewayapi.URLModifier) *http.Response {
	location := url.URL{Scheme: cmp.Or(to.Scheme, "http"), Host: cmp.Or(to.Hostname, host), Path: path, RawQuery: query}
	if l := h.proxy.listenerFor(h.port, host); to.Scheme == "" && len(l.certificates) > 0 {
		location.Scheme = "https"
	}
	if port := cmp.Or(to.Port, portOfScheme[to.Scheme], h.port); port != portOfScheme[location.Scheme] {
		location.Host += ":" + strconv.Itoa(int(port))
	}
	response := statusPage(cmp.Or(to.StatusCode, http.StatusFound))
	response.Header.Set("Location", location.String())
	return response
}

// modifyPath returns the path of a redirect or a rewrite, for a request that has matched the rule.
func (r rule) modifyPath(path string, modifier *gatewayapi.URLModifier) string {
	if full := modifier.Path.ReplaceFullPath; full != nil {
		return *full
	}
	if prefix := modifier.Path.ReplacePrefixMatch; prefix != nil {
		rest := strings.TrimPrefix(path, strings.TrimSuffix(r.match.Path.Value, "/"))
		return cmp.Or(strings.TrimSuffix(*prefix, "/")+rest, "/")
	}
	return path
}

func modifyHeaders(header http.Header, modifier gatewayapi.HeaderModifier) {
	for _, v := range modifier.Set {
		header.Set(v.Name, v.Value)
	}
	for _, v := range modifier.Add {
		header.Add(v.Name, v.Value)
	}
	for _, name := range modifier.Remove {
		header.Del(name)
	}
}
