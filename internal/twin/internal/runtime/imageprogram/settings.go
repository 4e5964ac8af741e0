package imageprogram

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// maxSettingsFiles bounds the files that a program reads as it starts.
const maxSettingsFiles = 200

// settings is what a program's arguments, variables and files tell it to do.
type settings struct {
	ports []int32
	// roots has the directories to serve. Which request goes to which is not simulated, so each is tried in turn.
	roots []string
	// partlyKnown is set if the real program may answer a request with something other than a file.
	partlyKnown bool
}

// readSettings fills in the process's settings. It gives the program up if it cannot tell on which ports that listens.
func (p *process) readSettings() error {
	where := p.program.Settings
	var unknown string
	text := p.settingsText(p.filesNoting(&unknown))
	if unknown != "" {
		return p.Unsupported("a setting of " + p.name + " in " + unknown)
	}
	ports := p.valuesIn(text, where.Port)
	if inVariable := p.env.Get(where.PortVariable).String(); len(ports) == 0 && inVariable != "" {
		ports = []string{inVariable}
	}
	for _, port := range ports {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return p.Unsupported("this port in the settings of " + p.name)
		}
		p.settings.ports = append(p.settings.ports, int32(number))
	}
	namesNoPort := func(server string) bool { return !where.Port.IsIn(server) }
	if len(ports) == 0 || slices.ContainsFunc(where.Server.Sections(text), namesNoPort) {
		p.settings.ports = append(p.settings.ports, p.program.Ports...)
	}
	slices.Sort(p.settings.ports)
	p.settings.ports = slices.Compact(p.settings.ports)

	p.settings.partlyKnown = where.NotSimulated.IsIn(text)
	for _, root := range p.valuesIn(text, where.Root) {
		p.settings.roots = append(p.settings.roots, p.abs(root))
		p.settings.partlyKnown = p.settings.partlyKnown || variableReference.MatchString(root)
	}
	if server := p.program.HTTP; server != nil && server.Root != "" && len(p.settings.roots) == 0 &&
		!p.settings.partlyKnown {
		p.settings.roots = []string{server.Root}
	}
	return nil
}

// comment matches from a # at the start of a word to the end of its line.
var comment = regexp.MustCompile(`(?m)(^|[\s;{}])#.*$`)

// settingsText returns the program's arguments, and the content of the files that it reads, without comments.
func (p *process) settingsText(files vfs.FS) string {
	where := p.program.Settings
	texts := []string{strings.Join(p.Args[1:], " ")}
	globs := slices.Concat(p.valuesIn(texts[0], where.Include), where.Files)
	var read []string
	for len(globs) > 0 && len(read) < maxSettingsFiles {
		matches := glob(files, p.abs(globs[0]))
		globs = globs[1:]
		for _, file := range matches {
			if slices.Contains(read, file) {
				continue
			}
			read = append(read, file)
			content, _ := files.ReadFile(file) // the real image may have a file that the profile leaves out
			if p.Allocate(len(content)) != nil {
				return ""
			}
			content = comment.ReplaceAllString(content, "$1")
			texts = append(texts, content)
			globs = append(globs, p.valuesIn(content, where.Include)...)
		}
	}
	return strings.Join(texts, "\n")
}

// valuesIn returns what a pattern finds in a text, with variables expanded.
func (p *process) valuesIn(text string, pattern imageprofile.Pattern) []string {
	values := pattern.ValuesIn(text)
	for i := range values {
		values[i] = p.expand(values[i])
	}
	return values
}

// abs returns the absolute form of a path in the program's settings.
func (p *process) abs(name string) string {
	files := p.files
	files.Dir = cmp.Or(p.program.Settings.Dir, files.Dir)
	return files.Abs(name)
}

// glob returns the files that match an absolute glob.
func glob(files vfs.FS, pattern string) (found []string) {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	for _, dir := range glob(files, path.Dir(pattern)) {
		entries, _ := files.ReadDir(dir) // a missing directory has no match
		for _, entry := range entries {
			if matches, _ := path.Match(path.Base(pattern), entry.Name()); matches {
				found = append(found, path.Join(dir, entry.Name()))
			}
		}
	}
	return found
}
