package routing

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
)

// listener has the rules for the requests to one port of a proxy.
type listener struct {
	port int32
	// hostname is the pattern of the hosts that the listener is for. It is empty for any host.
	hostname string
	// rules has the oldest object's rules first.
	rules []rule
	// fallback is for the requests that match no rule. It may be nil.
	fallback *rule
	// hidesOtherHosts is set if a host that has rules gets none of the rules for wildcards or for any host.
	hidesOtherHosts bool
	certificates    []certificate
}

// rule sends the requests that match it to its backends.
type rule struct {
	// host is the pattern of the hosts that the rule is for. It is empty for any host.
	host string
	// oneLabel is set if the wildcard of host stands for one label only, as in an Ingress.
	oneLabel bool
	match    gatewayapi.Match
	filters  []gatewayapi.Filter
	// rewriteTarget, if set, is the path that the backend gets. It may have $1 for a group of a regular expression.
	rewriteTarget string
	backends      []backend
}

// backend is a port of a Service.
type backend struct {
	service kube.Ref
	port    intstr.IntOrString
	weight  int
	// isInvalid is set for a backend of an HTTPRoute that could not be resolved.
	isInvalid bool
}

// listenerFor returns the listener of a port whose host name fits best, or nil.
func (p *proxy) listenerFor(port int32, host string) *listener {
	fitting := kube.Filter(p.listeners, func(l *listener) bool {
		return l.port == port && gatewayapi.Covers(l.hostname, host)
	})
	if len(fitting) == 0 {
		return nil
	}
	return slices.MinFunc(fitting, func(a, b *listener) int { return compareHosts(a.hostname, b.hostname) })
}

// compareHosts puts a name before a wildcard, and a longer wildcard before a shorter one or an empty pattern.
func compareHosts(a, b string) int {
	isName := func(pattern string) bool { return pattern != "" && pattern[0] != '*' }
	return cmp.Or(trueFirst(isName(a), isName(b)), len(b)-len(a))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// ruleFor returns the rule that takes a request, or nil.
func (l *listener) ruleFor(host string, r *http.Request) *rule {
	ofHost := kube.Filter(l.rules, func(one rule) bool { return one.isFor(host) })
	slices.SortStableFunc(ofHost, compareRules)
	for i, one := range ofHost {
		if l.hidesOtherHosts && one.host != ofHost[0].host {
			break
		}
		if one.matches(r) {
			return &ofHost[i]
		}
	}
	return l.fallback
}

// compareRules has the precedence that Gateway API gives to HTTPRouteRule.Matches. That of an Ingress agrees with it.
func compareRules(a, b rule) int {
	x, y := a.match, b.match
	return cmp.Or(
		compareHosts(a.host, b.host),
		trueFirst(x.Path.Type == gatewayapi.Exact, y.Path.Type == gatewayapi.Exact),
		len(strings.TrimSuffix(y.Path.Value, "/"))-len(strings.TrimSuffix(x.Path.Value, "/")),
		trueFirst(x.Method != "", y.Method != ""),
		len(y.Headers)-len(x.Headers),
		len(y.QueryParams)-len(x.QueryParams),
	)
}

func (r rule) isFor(host string) bool {
	hasMoreLabels := r.host != "" && strings.Count(host, ".") != strings.Count(r.host, ".")
	return gatewayapi.Covers(r.host, host) && (!r.oneLabel || !hasMoreLabels)
}

func (r rule) matches(request *http.Request) bool {
	m, query := r.match, request.URL.Query()
	lacksHeader := func(v gatewayapi.Value) bool { return !fits(v, gatewayapi.Exact, request.Header.Get(v.Name)) }
	lacksParameter := func(v gatewayapi.Value) bool { return !fits(v, gatewayapi.Exact, query.Get(v.Name)) }
	return fits(m.Path, gatewayapi.PathPrefix, request.URL.Path) &&
		cmp.Or(m.Method, request.Method) == request.Method &&
		!slices.ContainsFunc(m.Headers, lacksHeader) && !slices.ContainsFunc(m.QueryParams, lacksParameter)
}

// fits compares text with a value as its type says, or else as defaultType does.
func fits(wanted gatewayapi.Value, defaultType, text string) bool {
	switch cmp.Or(wanted.Type, defaultType) {
	case gatewayapi.PathPrefix:
		return strings.HasPrefix(text+"/", strings.TrimSuffix(wanted.Value, "/")+"/")
	case gatewayapi.RegularExpression:
		pattern, err := wholeMatch(wanted.Value)
		return err == nil && pattern.MatchString(text)
	}
	return text == wanted.Value
}

func wholeMatch(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile("^(?:" + pattern + ")$")
}

// pickBackend chooses a backend at random, by the weights. It returns false if no backend has any weight.
func (r rule) pickBackend() (backend, bool) {
	var picked backend
	total := 0
	for _, b := range r.backends {
		total += max(0, b.weight)
		if b.weight > 0 && rand.IntN(total) < b.weight {
			picked = b
		}
	}
	return picked, total > 0
}
