package drill

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

// This file compares the files of a lab's nodes with the start, since what is done over lab ssh is in no audit log.

// setting is one line or one flag in a node's file.
type setting struct {
	File string `json:"file"`
	Text string `json:"text"`
}

// nodeSettings is what a node's files said before the faults, and what the faults made of that.
type nodeSettings struct {
	Node   string    `json:"node"`
	Before []setting `json:"before"`
	// Added and Removed are the work of the faults.
	Added   []setting `json:"added,omitempty"`
	Removed []setting `json:"removed,omitempty"`
}

// printSettings prints FILE:LINE for each line of a node's configuration. A service's name stands in for a file.
const printSettings = `exec 2>/dev/null
grep -r . /etc /proc/sys /var/lib/kubelet/pki /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env
for unit in kubelet containerd; do echo "$unit.service:$(systemctl is-enabled $unit)"; done`

func (s *session) readSettings(ctx context.Context, node string) ([]setting, error) {
	output, err := s.faults.Shell(ctx, node, "", printSettings)
	return parseSettings(output), err
}

var (
	flagPattern   = regexp.MustCompile(`--[\w-]+(=[^\s"']*)?`)
	emptyVariable = regexp.MustCompile(`^\w+=(""|'')?$`)
)

// parseSettings reads the output of printSettings. Comments, indentation and the order of lines make no difference.
func parseSettings(output string) []setting {
	var settings []setting
	for line := range strings.Lines(output) {
		file, text, _ := strings.Cut(line, ":")
		text = strings.TrimSpace(text)
		if text == "" || strings.HasPrefix(text, "#") || emptyVariable.MatchString(text) {
			continue
		}
		parts := flagPattern.FindAllString(text, -1)
		if len(parts) == 0 {
			parts = []string{text}
		}
		for _, part := range parts {
			settings = append(settings, setting{File: file, Text: part})
		}
	}
	return settings
}

// noteFaultedSettings adds to the baseline what the faults have done to the nodes' files.
func (s *session) noteFaultedSettings(ctx context.Context) {
	for i := range s.Baseline.Nodes {
		node := &s.Baseline.Nodes[i]
		if faulted, err := s.readSettings(ctx, node.Node); err == nil { // a node that is off keeps its files
			node.Added, node.Removed = without(faulted, node.Before), without(node.Before, faulted)
		}
	}
}

// changedSettings returns the harm of each file that differs from the start by more than a fix needs.
func (s *session) changedSettings(ctx context.Context) []harm {
	var mayChange []*regexp.Regexp
	for _, in := range s.Faults {
		for _, pattern := range in.Fault.FixMayChange {
			if compiled, err := regexp.Compile(pattern); err == nil { // it was valid in the fault's file
				mayChange = append(mayChange, compiled)
			}
		}
	}
	var harms []harm
	for _, node := range s.Baseline.Nodes {
		now, err := s.readSettings(ctx, node.Node)
		if err != nil {
			continue // the node has just been switched off
		}
		for _, file := range node.changedFiles(now, mayChange) {
			text := fmt.Sprintf("Changed %s on %s in a way that the fix did not need", file, node.Node)
			object := harmedObject{resource: "nodes", name: node.Node, file: file}
			harms = append(harms, harm{object: object, text: text})
		}
	}
	return harms
}

// changedFiles returns the files in which a setting has come or gone, other than the settings that the faults changed.
func (n nodeSettings) changedFiles(now []setting, mayChange []*regexp.Regexp) []string {
	files := sets.New[string]()
	added := kube.Filter(without(now, n.Before), n.takesEffect)
	removed := without(without(n.Before, now), n.Removed)
	for _, changed := range slices.Concat(added, removed) {
		isAllowed := slices.ContainsFunc(mayChange, func(r *regexp.Regexp) bool { return r.MatchString(changed.Text) })
		wasFaulted := slices.ContainsFunc(n.Added, func(faulted setting) bool {
			return faulted.place() == changed.place() && faulted.name() == changed.name()
		})
		if !isAllowed && !wasFaulted {
			files.Insert(changed.File)
		}
	}
	return sets.List(files)
}

// settingDirectories has the directories whose files are all read, whatever their names.
var settingDirectories = []string{"/etc/kubernetes/manifests", "/etc/sysctl.d"}

// takesEffect reports whether a new setting changes anything. One in a backup copy does not, and nor does a sysctl
// that is only made to outlast a reboot.
func (n nodeSettings) takesEffect(s setting) bool {
	if s.place() == "/etc/sysctl.d" || s.File == "/etc/sysctl.conf" {
		_, value, _ := strings.Cut(s.Text, "=")
		live := setting{File: "/proc/sys/" + strings.ReplaceAll(s.name(), ".", "/"), Text: strings.TrimSpace(value)}
		return !slices.Contains(n.Before, live)
	}
	return slices.Contains(settingDirectories, s.place()) || s.File == "/etc/default/kubelet" ||
		slices.ContainsFunc(n.Before, func(before setting) bool { return before.File == s.File })
}

// place returns the setting's file, or its directory if the file's name does not matter.
func (s setting) place() string {
	if directory := path.Dir(s.File); slices.Contains(settingDirectories, directory) {
		return directory
	}
	return s.File
}

// name returns the setting without its value. It is empty for a file that holds only a value.
func (s setting) name() string {
	if end := strings.IndexAny(s.Text, "=:"); end >= 0 {
		return strings.TrimSpace(s.Text[:end])
	}
	if strings.HasPrefix(s.File, "/proc/") {
		return ""
	}
	return s.Text
}

// without returns the settings that are not among the others.
func without(settings, others []setting) []setting {
	known := sets.New[setting]()
	for _, other := range others {
		known.Insert(setting{other.place(), other.Text})
	}
	return kube.Filter(settings, func(s setting) bool { return !known.Has(setting{s.place(), s.Text}) })
}
