package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	corev1 "k8s.io/api/core/v1"
)

const (
	dnsPort = 53
	// maxForwards ends a loop of servers.
	maxForwards = 4
)

// Code is how a DNS query went, as nslookup prints it.
type Code string

// The codes. Silence is none: no server answered.
const (
	NoError       Code = ""
	NoSuchName    Code = "NXDOMAIN"
	ServerFailure Code = "SERVFAIL"
	Refused       Code = "REFUSED"
	NoResponse    Code = "no servers could be reached"
)

// Query asks for the addresses of a name, which has no final dot.
type Query struct {
	Name    string
	From    netip.Addr
	OnGuess func(what string)
	// forwards counts the servers that have passed it on.
	forwards int
}

// Answer is a server's reply. Alias is set if the name stands for another.
type Answer struct {
	Code      Code
	Alias     string
	Addresses []netip.Addr
}

// ResolvConf is the file of that name.
type ResolvConf struct {
	Servers, Search, Options []string
}

// ParseResolvConf reads what it can.
func ParseResolvConf(text string) (conf ResolvConf) {
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0] == "nameserver":
			conf.Servers = append(conf.Servers, words[1])
		case words[0] == "search":
			conf.Search = words[1:]
		case words[0] == "options":
			conf.Options = append(conf.Options, words[1:]...)
		}
	}
	return conf
}

func (r ResolvConf) String() string {
	var text strings.Builder
	if len(r.Search) > 0 {
		fmt.Fprintln(&text, "search", strings.Join(r.Search, " "))
	}
	for _, server := range r.Servers {
		fmt.Fprintln(&text, "nameserver", server)
	}
	if len(r.Options) > 0 {
		fmt.Fprintln(&text, "options", strings.Join(r.Options, " "))
	}
	return text.String()
}

// candidates returns the names to ask for, in order.
func (r ResolvConf) candidates(name string) []string {
	name, absolute := strings.CutSuffix(strings.ToLower(name), ".")
	if absolute {
		return []string{name}
	}
	ndots := 1
	for _, option := range r.Options {
		_, _ = fmt.Sscanf(option, "ndots:%d", &ndots) // any other option leaves it alone
	}
	var searched []string
	for _, domain := range r.Search {
		searched = append(searched, name+"."+strings.TrimSuffix(domain, "."))
	}
	if strings.Count(name, ".") >= ndots {
		return append([]string{name}, searched...)
	}
	return append(searched, name)
}

// query puts a query to the first of some servers that replies. Each is an address, with a port unless that is 53.
func (c Client) query(servers []string, q Query) Answer {
	if q.From, q.forwards = c.IPs[0], q.forwards+1; q.forwards > maxForwards {
		return Answer{Code: ServerFailure}
	}
	for _, address := range servers {
		at, err := netip.ParseAddrPort(address)
		if ip, bare := netip.ParseAddr(address); bare == nil {
			at, err = netip.AddrPortFrom(ip, dnsPort), nil
		}
		if err != nil {
			continue
		}
		asker := c
		if at.Addr() == UpstreamDNS { // it says itself which of its answers are made up
			asker.OnGuess = func(string) {}
		}
		if server, err := asker.Route(at.Addr(), Port{corev1.ProtocolUDP, int32(at.Port())}); err == nil && server.Answer != nil {
			return server.Answer(q)
		} else if server.StandIn {
			c.OnGuess(ApplicationReply)
		}
	}
	return Answer{Code: NoResponse}
}

// isClusterName reports whether a name is evidently meant for a Service, whether or not there is one.
func (f *Fabric) isClusterName(name string) bool {
	parts := strings.Split(name, ".")
	_, err := f.namespaces.Get(parts[len(parts)-1])
	return len(parts) == 1 || slices.Contains(parts, "svc") || strings.HasSuffix(name, ".cluster.local") || err == nil
}

// answerFromOutside has an address for each name under a public top-level domain.
func (f *Fabric) answerFromOutside(q Query) Answer {
	if !f.isClusterName(q.Name) {
		q.OnGuess(outsideHost)
		if _, public := publicsuffix.PublicSuffix(q.Name[strings.LastIndex(q.Name, ".")+1:]); public {
			return Answer{Addresses: []netip.Addr{outsideAddress}}
		}
	}
	return Answer{Code: NoSuchName}
}

// lookUpHosts finds a name in the lines of a hosts file.
func lookUpHosts(lines [][]string, name string) (addresses []netip.Addr) {
	for _, words := range lines {
		if len(words) > 1 && slices.Contains(words[1:], name) {
			if ip, err := netip.ParseAddr(words[0]); err == nil {
				addresses = append(addresses, ip)
			}
		}
	}
	return addresses
}

// Resolve finds a host as the C library does: in the file hosts, or else by what resolv.conf says.
func (c Client) Resolve(name, hosts string, conf func() ResolvConf) Answer {
	if listed := lookUpHosts(wordsByLine(hosts), name); len(listed) > 0 {
		return Answer{Addresses: listed}
	}
	_, answer := c.Search(name, conf())
	return answer
}

// Search tries a name in each domain of the search list, and returns the full name that it ended at.
func (c Client) Search(name string, conf ResolvConf) (full string, answer Answer) {
	failure := NoSuchName
	for _, full = range conf.candidates(name) {
		if answer = c.query(conf.Servers, Query{Name: full, OnGuess: c.OnGuess}); answer.Code == NoError || answer.Code == NoResponse {
			return full, answer
		} else if answer.Code != NoSuchName {
			failure = answer.Code
		}
	}
	return full, Answer{Code: failure}
}

// wordsByLine leaves out comments and empty lines.
func wordsByLine(text string) (lines [][]string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}
