package imageprofile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxCPUPerRequest is below a minute, so that 5m is refused and not taken for five minutes.
const maxCPUPerRequest = 30 * time.Second

// problems collects what is wrong with a profile, each with the path of its field.
type problems []error

func (p *problems) addIf(isWrong bool, field, format string, args ...any) {
	if isWrong {
		*p = append(*p, fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...)))
	}
}

// Validate returns an error that names every field that is wrong. at is the path of the profile in its file.
func (p Profile) Validate(at string) error {
	var found problems
	found.addIf(len(p.Names) == 0, at+".names", "at least one is required")
	for i, name := range p.Names {
		named, err := reference.ParseNormalizedNamed(name)
		found.addIf(err != nil || !reference.IsNameOnly(named), item(at+".names", i),
			"%q is not the name of a repository, without a tag or a wildcard", name)
	}
	found.addIf(p.Like != "" && builtin(p.Like) == nil, at+".like", "%q has no built-in profile", p.Like)
	for i, tag := range p.Tags {
		found.addIf(tag == "", item(at+".tags", i), "it is empty")
		found.checkPattern(item(at+".tags", i), tag, 0)
	}
	found.addIf(len(p.Variants) > 0 && len(p.Tags) == 0 && p.Like == "", at+".variants", "they need tags")
	for i, variant := range p.Variants {
		found.checkPattern(item(at+".variants", i), variant, 0)
	}
	found.checkPath(at+".workingDir", p.WorkingDir)
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		found.checkVariable(at+".env", name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		found.addIf(!path.IsAbs(name) || strings.HasSuffix(name, "/"), at+".files",
			"%q is not the absolute path of a file", name)
	}
	if p.Dash != nil {
		found.checkPattern(at+".dash.exceptTags", p.Dash.ExceptTags, 0)
	}
	for i, program := range p.Programs {
		found.checkProgram(item(at+".programs", i), program)
	}
	return errors.Join(found...)
}

func item(list string, i int) string { return fmt.Sprintf("%s[%d]", list, i) }

func (p *problems) checkProgram(at string, program Program) {
	p.addIf(len(program.Names) == 0, at+".names", "at least one is required")
	for i, name := range program.Names {
		p.addIf(name == "" || strings.ContainsAny(name, "/ "), item(at+".names", i),
			"%q is not the name of a program, without a directory or arguments", name)
	}
	p.checkPattern(at+".args", program.Args, 0)
	p.checkPattern(at+".exceptArgs", program.ExceptArgs, 0)
	for i, requirement := range program.Requires {
		field := item(at+".requires", i) + ".anyOf"
		p.addIf(len(requirement.AnyOf) == 0, field, "at least one is required")
		for _, variable := range requirement.AnyOf {
			name, _, _ := strings.Cut(variable, "=")
			p.checkVariable(field, name)
		}
	}
	p.addIf(program.Memory != nil && program.Memory.Sign() < 0, at+".memory", "it is negative")
	for i, port := range program.Ports {
		p.addIf(port < 1 || port > math.MaxUint16, item(at+".ports", i), "%d is not between 1 and 65535", port)
	}
	p.checkSettings(at+".settings", program.Settings)
	if program.HTTP != nil {
		p.addIf(len(program.Ports) == 0, at+".ports", "a program with http needs at least one")
		p.checkHTTP(at+".http", *program.HTTP)
	}
}

func (p *problems) checkSettings(at string, settings Settings) {
	for i, glob := range settings.Files {
		_, err := path.Match(glob, "")
		p.addIf(err != nil || !path.IsAbs(glob), item(at+".files", i), "%q is not an absolute path or glob", glob)
	}
	p.checkPath(at+".dir", settings.Dir)
	p.checkPattern(at+".include", settings.Include, 1)
	p.checkPattern(at+".port", settings.Port, 1)
	p.checkPattern(at+".server", settings.Server, 0)
	p.checkPattern(at+".root", settings.Root, 1)
	p.checkPattern(at+".notSimulated", settings.NotSimulated, 0)
	if settings.PortVariable != "" {
		p.checkVariable(at+".portVariable", settings.PortVariable)
	}
}

func (p *problems) checkHTTP(at string, server HTTP) {
	p.checkPath(at+".root", server.Root)
	work := server.CPUPerRequest.Duration
	p.addIf(work < 0 || work > maxCPUPerRequest, at+".cpuPerRequest",
		"%s is not between 0 and %s; write a time such as 20ms, and not millicores", work, maxCPUPerRequest)
	for i, page := range server.Pages {
		p.checkPath(item(at+".pages", i)+".path", page.Path)
		p.addIf(page.FailsAfter != nil && page.FailsAfter.Duration < 0, item(at+".pages", i)+".failsAfter",
			"it is negative")
	}
}

// checkPattern requires a pattern that is given to compile, and to have at least so many groups.
func (p *problems) checkPattern(field string, pattern Pattern, groups int) {
	expression, err := regexp.Compile(string(pattern))
	if err == nil {
		_, err = regexp.Compile("(?:" + string(pattern) + ")") // an open \Q would swallow what a tag is wrapped in
	}
	p.addIf(err != nil, field, "%v", err)
	p.addIf(err == nil && pattern != "" && expression.NumSubexp() < groups, field,
		"%q has no group in parentheses for the value", pattern)
}

// checkPath requires a path that is given to be absolute.
func (p *problems) checkPath(field, name string) {
	p.addIf(name != "" && !path.IsAbs(name), field, "%q does not start with /", name)
}

func (p *problems) checkVariable(field, name string) {
	p.addIf(validation.IsEnvVarName(name) != nil, field, "%q is not the name of a variable", name)
}
