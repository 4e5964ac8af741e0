// Package imageprofile describes well-known images as data, so that a lab can have them behave as themselves.
//
// The built-in profiles are in builtin.yaml, each with the source that it can be checked against. Users add their own
// in an assumptions file.
package imageprofile

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Profile describes the images of some repositories.
type Profile struct {
	// Names has the repositories, as a pod names them but without a tag.
	Names []string `json:"names"`
	// Like is a name of a built-in profile, which supplies the fields that this one leaves out.
	Like string `json:"like,omitempty"`
	// Source is the address of the Dockerfile or the code that the profile is taken from.
	Source string `json:"source,omitempty"`
	// Tags has regular expressions, one of which must match the whole tag. If there are none, any tag exists.
	Tags []Pattern `json:"tags,omitempty"`
	// Variants has regular expressions for words such as alpine. Each is a tag, and may follow any tag but latest
	// after a hyphen.
	Variants []Pattern `json:"variants,omitempty"`

	// User is the name or number of the user, as in a Dockerfile.
	User string `json:"user,omitempty"`
	// Entrypoint is the Dockerfile's ENTRYPOINT.
	Entrypoint []string `json:"entrypoint,omitempty"`
	// Command is the Dockerfile's CMD.
	Command []string `json:"command,omitempty"`
	// WorkingDir is the Dockerfile's WORKDIR.
	WorkingDir string `json:"workingDir,omitempty"`
	// Env has the variables that the image sets.
	Env map[string]string `json:"env,omitempty"`
	// Files has the content of some of the image's files, by their paths. A file that starts with #! is executable.
	Files map[string]string `json:"files,omitempty"`
	// Dash is set if sh is dash, as in Debian.
	Dash *Dash `json:"dash,omitempty"`

	// Executables has the names of all the image's programs. An item may hold several, with spaces between them.
	// If there are none, the image may have any program.
	Executables []string `json:"executables,omitempty"`
	// Programs describes the programs that run until they are stopped. The first that matches a command is used.
	Programs []Program `json:"programs,omitempty"`
}

// Dash says on which tags an image's sh is dash, whose echo replaces backslash escapes without -e.
type Dash struct {
	// ExceptTags is a regular expression that is found in the tags that have another shell.
	ExceptTags Pattern `json:"exceptTags,omitzero"`
}

// Program is a program of an image that runs until it is stopped, such as a server.
type Program struct {
	// Names has the names by which it is run, without a directory.
	Names []string `json:"names"`
	// Args is a regular expression that must be found in its arguments, joined by spaces.
	Args Pattern `json:"args,omitzero"`
	// ExceptArgs is a regular expression that must not be found in them.
	ExceptArgs Pattern `json:"exceptArgs,omitzero"`

	// Requires has the variables without which it exits with 1.
	Requires []Requirement `json:"requires,omitempty"`
	// DataFile is a file that it writes at its first start. Once that exists, no variable is required.
	// The path may have variables.
	DataFile string `json:"dataFile,omitempty"`
	// Memory is the least memory that it needs.
	Memory *resource.Quantity `json:"memory,omitempty"`

	// Ports has the TCP ports that it listens on, unless its settings name others.
	Ports []int32 `json:"ports,omitempty"`
	// Settings says where other ports and directories may be named.
	Settings Settings `json:"settings,omitzero"`
	// HTTP says how it answers requests. Without it, the program speaks a protocol that is not simulated.
	HTTP *HTTP `json:"http,omitempty"`
}

// Requirement is met if any of some variables is set.
type Requirement struct {
	// AnyOf has items of the form NAME, for a variable that is not empty, or NAME=VALUE.
	AnyOf []string `json:"anyOf"`
}

// Settings says how to read a program's configuration. Each regular expression is looked for in the program's
// arguments and in its files, less the lines that start with #. Its first group is the value, in which variables are
// expanded.
type Settings struct {
	// Files has globs for the files that the program always reads.
	Files []string `json:"files,omitempty"`
	// Dir is where relative paths in the settings start, if that is not the working directory.
	Dir string `json:"dir,omitempty"`
	// Include finds globs for further files.
	Include Pattern `json:"include,omitzero"`
	// Port finds the ports to listen on.
	Port Pattern `json:"port,omitzero"`
	// Server finds the start of each server in the files. One that names no port has the program's usual ports.
	// It needs no group.
	Server Pattern `json:"server,omitzero"`
	// PortVariable is a variable that has the port, if Port finds none.
	PortVariable string `json:"portVariable,omitempty"`
	// Root finds the directories to serve.
	Root Pattern `json:"root,omitzero"`
	// NotSimulated finds settings that may answer a request with something other than a file. A request that finds
	// no file then gets a stand-in's reply. It needs no group.
	NotSimulated Pattern `json:"notSimulated,omitzero"`
}

// HTTP says how a program answers requests. A request that matches no page and no file gets a 404.
type HTTP struct {
	// Pages has fixed replies. The first that matches is used.
	Pages []Page `json:"pages,omitempty"`
	// Root is the directory whose files are served, unless the settings name others.
	Root string `json:"root,omitempty"`
	// ListsDirectories is set if a directory with no index.html is listed. Otherwise it gets a 403.
	ListsDirectories bool `json:"listsDirectories,omitempty"`
	// CPUPerRequest is how long a request keeps one core busy.
	CPUPerRequest metav1.Duration `json:"cpuPerRequest,omitzero"`
}

// Page is a fixed reply.
type Page struct {
	// Path is the path of the request. If it is empty, the page answers every request.
	Path string `json:"path,omitempty"`
	// Body may have variables, such as $HOSTNAME. $IMAGE_TAG is the tag of the image.
	Body string `json:"body,omitempty"`
	// FailsAfter is the time from the program's start after which the page has the status 500.
	FailsAfter *metav1.Duration `json:"failsAfter,omitempty"`
}

// CommandOf returns what a container of the image runs, with the image's defaults for what its spec leaves out.
func (p *Profile) CommandOf(c *corev1.Container) []string {
	switch {
	case len(c.Command) > 0:
		return slices.Concat(c.Command, c.Args)
	case len(c.Args) > 0:
		return slices.Concat(p.Entrypoint, c.Args)
	}
	return slices.Concat(p.Entrypoint, p.Command)
}

// hasTag reports whether a tag has the shape of those in the image's repository.
func (p *Profile) hasTag(tag string) bool {
	if len(p.Tags) == 0 {
		return true
	}
	if strings.HasPrefix(tag, "latest-") {
		return anyOf(p.Tags).matches(tag)
	}
	shape := anyOf(slices.Concat(p.Tags, p.Variants))
	if len(p.Variants) > 0 {
		shape += "(?:-" + anyOf(p.Variants) + ")*"
	}
	return shape.matches(tag)
}

// HasDash reports whether sh is dash in the image of a tag.
func (p *Profile) HasDash(tag string) bool { return p.Dash != nil && !p.Dash.ExceptTags.IsIn(tag) }

// Lacks reports whether the image is known to have no program of that name, in any directory.
func (p *Profile) Lacks(program string) bool {
	name := path.Base(program)
	lists := func(names string) bool { return slices.Contains(strings.Fields(names), name) }
	return len(p.Executables) > 0 && !slices.ContainsFunc(p.Executables, lists) && !p.Describes(program)
}

// Describes reports whether one of Programs has a name or a path, with whatever arguments.
func (p *Profile) Describes(program string) bool {
	return slices.ContainsFunc(p.Programs, func(described Program) bool { return described.isCalled(program) })
}

// ProgramFor returns the program that a command runs, or nil if the profile does not describe it.
func (p *Profile) ProgramFor(command []string) *Program {
	args := strings.Join(command[1:], " ")
	for i, program := range p.Programs {
		hasArgs := program.Args.IsZero() || program.Args.IsIn(args)
		if program.isCalled(command[0]) && hasArgs && !program.ExceptArgs.IsIn(args) {
			return &p.Programs[i]
		}
	}
	return nil
}

func (p Program) isCalled(program string) bool { return slices.Contains(p.Names, path.Base(program)) }
