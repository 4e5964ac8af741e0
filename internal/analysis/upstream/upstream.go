// Package upstream has every piece of Kubernetes' own wording that the analysis matches.
//
// Kubernetes often says why something failed only in prose. Each piece of that prose is declared here with the
// file that it comes from, and a test fails when an upgrade of Kubernetes takes it out of that file.
// No other package of the analysis matches text.
package upstream

import (
	"slices"
	"strings"
)

// Message is a piece of one of upstream's string literals.
type Message struct {
	// Text occurs in File as it is.
	Text string
	// File is the import path of a package, followed by the name of one of its files.
	File string
}

// In reports whether text contains the message.
func (m Message) In(text string) bool { return strings.Contains(text, m.Text) }

var declared []Message

// Messages returns every message and reason that this package declares.
func Messages() []Message { return slices.Clone(declared) }

func message(text, file string) Message {
	m := Message{Text: text, File: file}
	declared = append(declared, m)
	return m
}

// reason declares the whole reason of an event, a condition or a status.
func reason(text, file string) string { return message(text, file).Text }

// The directories that most messages come from.
const (
	admission        = "k8s.io/apiserver/pkg/admission/plugin/"
	admissionPlugins = "k8s.io/kubernetes/plugin/pkg/admission/"
	controllers      = "k8s.io/kubernetes/pkg/controller/"
	kubelet          = "k8s.io/kubernetes/pkg/kubelet/"
	scheduler        = "k8s.io/kubernetes/pkg/scheduler/"
	schedulerPlugins = scheduler + "framework/plugins/"
)
