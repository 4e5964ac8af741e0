package network

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Corefile is CoreDNS's configuration. CoreDNS's own parser is not used: it
// follows imports and variables into the machine that it runs on.
type Corefile []serverBlock

type serverBlock struct {
	zones   []string
	plugins []plugin
}

type plugin struct {
	name  string
	args  []string
	block [][]string
}

// The plugins of a stock CoreDNS, by whether they change the answers that a lab gives.
var (
	modelledPlugins = strings.Fields("kubernetes forward hosts rewrite log reload errors health ready prometheus cache loop loadbalance " +
		"autopath bind bufsize cancel debug dnstap metadata minimal multisocket nsid pprof root timeouts trace")
	otherPlugins = strings.Fields("acl any auto azure chaos clouddns dns64 dnssec erratic etcd file geoip grpc header import k8s_external " +
		"local nomad on quic route53 secondary sign template tls transfer tsig view whoami")
)

// DefaultCorefile is what a cluster's DNS server is taken to do if it has no Corefile.
var DefaultCorefile, _ = ParseCorefile(".:53 {\nkubernetes cluster.local\nforward . /etc/resolv.conf\n}")

// statements returns the words of each line, with every brace on a line of its own.
func statements(text string) (all [][]string) {
	for _, words := range wordsByLine(text) {
		for len(words) > 0 {
			end := slices.IndexFunc(words, func(word string) bool { return word == "{" || word == "}" })
			if end < 0 {
				end = len(words)
			}
			all, words = append(all, words[:max(1, end)]), words[max(1, end):]
		}
	}
	return all
}

// ParseCorefile fails on braces that do not match.
func ParseCorefile(text string) (Corefile, error) {
	var file Corefile
	depth := 0
	for _, words := range statements(text) {
		switch brace := words[0]; {
		case brace == "{" && len(file) > 0:
			depth++
		case brace == "{" || brace == "}" && depth == 0:
			return nil, fmt.Errorf("unexpected '%s'", brace)
		case brace == "}":
			depth--
		case depth == 0:
			file = append(file, serverBlock{zones: words})
		case depth == 1:
			block := &file[len(file)-1]
			block.plugins = append(block.plugins, plugin{name: words[0], args: words[1:]})
		default:
			if plugins := file[len(file)-1].plugins; len(plugins) > 0 {
				plugins[len(plugins)-1].block = append(plugins[len(plugins)-1].block, words)
			}
		}
	}
	if depth > 0 {
		return nil, errors.New("unexpected end of file: a '}' is missing")
	}
	return file, nil
}

// Unknown returns a plugin that a stock CoreDNS does not have, or nothing.
func (c Corefile) Unknown() string {
	for _, block := range c {
		for _, p := range block.plugins {
			if !slices.Contains(modelledPlugins, p.name) && !slices.Contains(otherPlugins, p.name) {
				return p.name
			}
		}
	}
	return ""
}

// Upstreams returns the addresses that all outside names are forwarded to. A resolv.conf is none.
func (c Corefile) Upstreams() (addresses []string) {
	root, _ := c.blockFor("")
	for _, p := range root.named("forward") {
		if len(p.args) > 1 && p.args[0] == "." {
			addresses = append(addresses, slices.DeleteFunc(slices.Clone(p.args[1:]), func(to string) bool { return strings.HasPrefix(to, "/") })...)
		}
	}
	return addresses
}

// Reloads reports whether a running CoreDNS notices a change of this file.
func (c Corefile) Reloads() bool {
	return slices.ContainsFunc(c, func(b serverBlock) bool { return len(b.named("reload")) > 0 })
}

func (b serverBlock) named(name string) []plugin {
	return slices.DeleteFunc(slices.Clone(b.plugins), func(p plugin) bool { return p.name != name })
}

// inZone returns what comes before zone in name.
func inZone(name, zone string) (prefix string, ok bool) {
	zone, _, _ = strings.Cut(strings.TrimPrefix(zone, "dns://"), ":")
	if zone = strings.Trim(zone, ".,"); zone == "" || zone == name {
		return strings.TrimSuffix(name, zone), true
	}
	return strings.CutSuffix(name, "."+zone)
}

// blockFor returns the block with the longest zone that holds name.
func (c Corefile) blockFor(name string) (best serverBlock, found bool) {
	shortest := len(name) + 1
	for _, block := range c {
		for _, zone := range block.zones {
			if prefix, ok := inZone(name, zone); ok && len(prefix) < shortest {
				best, found, shortest = block, true, len(prefix)
			}
		}
	}
	return best, found
}

// fallsThrough reports whether a plugin leaves a name that it does not have to the next.
func (p plugin) fallsThrough(name string) bool {
	return slices.ContainsFunc(p.block, func(words []string) bool {
		return words[0] == "fallthrough" && (len(words) == 1 || slices.ContainsFunc(words[1:], func(zone string) bool {
			_, ok := inZone(name, zone)
			return ok
		}))
	})
}
