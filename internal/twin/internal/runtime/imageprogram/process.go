package imageprogram

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/expand"

	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

const (
	// failureTime is how long a program takes to find that it cannot start.
	failureTime = time.Second
	// shutdownTime is how long it takes to exit after SIGTERM.
	shutdownTime = 200 * time.Millisecond
)

// process is one run of a program. Once it listens, its fields do not change, and any goroutine may read them.
type process struct {
	*shell.Process
	image   *Image
	program *imageprofile.Program
	name    string
	started time.Time
	env     expand.Environ
	// files is the process's view of the files. A file that is missing there does not abandon its job.
	files    vfs.FS
	settings settings
}

func newProcess(p *shell.Process, image *Image, program *imageprofile.Program) *process {
	files := p.Files
	files.OnGuess = nil
	return &process{
		Process: p, image: image, program: program, name: path.Base(p.Args[0]),
		started: time.Now(), env: expand.ListEnviron(p.Env...), files: files,
	}
}

// run checks what the program requires, and then serves until it is stopped.
func (p *process) run() error {
	if err := p.initialize(); err != nil {
		return p.failSoon(err)
	}
	if err := p.readSettings(); err != nil {
		return err
	}
	if p.program.Memory != nil && p.image.UsesMemory {
		p.SetMemoryUsage(max(0, p.program.Memory.Value()-p.image.CountedMemory))
	}
	listening, stopListening := context.WithCancel(p.Context())
	defer stopListening()
	if err := p.listen(listening); err != nil {
		return p.failSoon(err)
	}
	p.AwaitStop()
	return p.Sleep(shutdownTime)
}

func (p *process) failSoon(err error) error {
	if killed := p.Sleep(failureTime); killed != nil {
		return killed
	}
	return err
}

// initialize checks the required variables and writes the data file, unless an earlier run has done so.
func (p *process) initialize() error {
	dataFile := p.expand(p.program.DataFile)
	if dataFile != "" && p.mayExist(dataFile) {
		return nil
	}
	for _, requirement := range p.program.Requires {
		if slices.ContainsFunc(requirement.AnyOf, p.isSet) {
			continue
		}
		message := "cannot start: the variable " + requirement.AnyOf[0] + " is not set"
		if others := requirement.AnyOf[1:]; len(others) > 0 {
			message += ". Any of these would also do: " + strings.Join(others, ", ")
		}
		return errors.New(message)
	}
	if dataFile != "" {
		// Only the real image knows who may write there, so a failure is none of the program's.
		files := p.files
		files.Unprivileged = false
		_ = files.MkdirAll(path.Dir(dataFile))
		_ = files.WriteFile(dataFile, "Written by a simulated "+p.name+".\n")
	}
	return nil
}

// mayExist reports whether a file exists, or would be in a volume whose real content the twin does not have.
func (p *process) mayExist(name string) bool {
	var unknown string
	_, err := p.filesNoting(&unknown).Stat(name)
	return err == nil || unknown != ""
}

// filesNoting returns a view of the files that sets unknown whenever a result depends on what a real volume would
// hold, such as the files of a program that is not simulated. The profile has all the image's files that matter.
func (p *process) filesNoting(unknown *string) vfs.FS {
	files := p.files
	files.OnGuess = func(what string) {
		if what != host.ImageFile {
			*unknown = what
		}
	}
	return files
}

// isSet reports whether an item of an imageprofile.Requirement holds.
func (p *process) isSet(item string) bool {
	name, wanted, hasValue := strings.Cut(item, "=")
	value := p.env.Get(name).String()
	_, isUnknown := p.image.UnknownVariables[name]
	return isUnknown || value != "" && (!hasValue || value == wanted)
}

// tagVariable is the name by which a profile refers to the image's tag.
const tagVariable = "IMAGE_TAG"

var variableReference = regexp.MustCompile(`\$(\w+|\{\w+\})`)

// expand replaces $NAME and ${NAME} in a text, for each variable that is set.
func (p *process) expand(text string) string {
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := strings.Trim(reference, "${}")
		if variable := p.env.Get(name); variable.IsSet() {
			return variable.String()
		}
		if name == tagVariable {
			return p.image.Tag
		}
		return reference
	})
}

// listen takes the connections to the program's ports until ctx ends.
func (p *process) listen(ctx context.Context) error {
	ports := p.settings.ports
	for _, port := range ports {
		if other, taken := p.image.Stack.Listener(network.TCP(port)); taken && !other.StandIn {
			return fmt.Errorf("cannot listen on port %d: %w", port, syscall.EADDRINUSE)
		}
	}
	serve := p.serveOtherProtocol
	if p.program.HTTP != nil {
		serve = network.ServeHTTP(p)
	}
	p.image.Stack.Listen(ctx, network.Server{Serve: serve, Accepts: func(port network.Port) bool {
		return port == network.TCP(port.Number) && slices.Contains(ports, port.Number)
	}})
	for _, port := range ports {
		fmt.Fprintf(p.Stdout, "%s (simulated): ready to accept connections on port %d\n", p.name, port)
	}
	return nil
}

func (p *process) serveOtherProtocol(conn net.Conn) {
	fmt.Fprintf(conn, "[kubedry] %s takes the connection. Its protocol is not simulated.\n", p.name)
	_ = conn.Close()
}
