package kubelet

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/imageprogram"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// installImage gives a container's shell the files and the programs of its image, if that has a profile.
func (w *worker) installImage(c *container, sh *containerShell) {
	r := c.run
	if r.ImageProfile == nil {
		return
	}
	sh.image = &imageprogram.Image{
		Profile:          r.ImageProfile,
		Tag:              imageprofile.TagOf(c.spec.Image),
		Stack:            w.sandbox.stack,
		UnknownVariables: r.env.standIns,
		StandInPage:      standInPage(w.pod, c.spec),
		UsesMemory:       r.ProgramDecidesMemory,
		CountedMemory:    behaviour.IdleMemory,
	}
	for _, mount := range c.spec.VolumeMounts {
		sh.image.MountPaths = append(sh.image.MountPaths, mount.MountPath)
	}
	sh.image.PutFiles(sh.root)
	sh.image.CPU.SetLimit(w.cpuLimit(r))
	sh.Image, sh.ShIsDash = sh.image, r.ImageProfile.HasDash(sh.image.Tag)
}

// cpuLimit returns how many thousandths of a core a run can use.
func (w *worker) cpuLimit(r *run) int64 {
	return cmp.Or(r.resources.Limits.Cpu().MilliValue(), w.kubelet.initialNode.Status.Capacity.Cpu().MilliValue())
}

// limitRequests has the requests that a run serves keep to its new CPU limit.
func (w *worker) limitRequests(r *run) {
	if r.shell != nil && r.shell.image != nil {
		r.shell.image.CPU.SetLimit(w.cpuLimit(r))
	}
}

// requestsMilliCPU returns the CPU that the container has lately spent on requests.
func (sh *containerShell) requestsMilliCPU() int64 {
	if sh.image == nil {
		return 0
	}
	return sh.image.CPU.MilliCPU()
}

// imageUID returns the number of the user that the profile of a run's image gives, or else 0.
func (r *run) imageUID() int64 {
	if r.ImageProfile == nil {
		return 0
	}
	user, _, _ := strings.Cut(r.ImageProfile.User, ":")
	uid, _ := strconv.ParseInt(user, 10, 32) // only the image knows the number of a name
	return uid
}

// hasImagePrograms reports whether a run's image is an application's, of which a profile describes only a part.
func (r *run) hasImagePrograms() bool {
	return r.ImageProfile != nil && len(r.ImageProfile.Programs) > 0
}

// commandOfRun returns what a container's latest run executes, or nil if only its image knows that.
func (w *worker) commandOfRun(c *container) []string {
	if image := c.run.ImageProfile; image != nil && len(image.Entrypoint)+len(image.Command) > 0 {
		return image.CommandOf(c.spec)
	}
	return commandOf(c.spec, w.kubelet.fleet.Lab)
}

// missingProgram returns the runtime's message if a container's image is known to lack the program that it is to run.
// Otherwise it returns "".
func (w *worker) missingProgram(c *container) string {
	command := w.commandOfRun(c)
	if c.run.ImageProfile == nil || len(command) == 0 {
		return ""
	}
	sh := w.shellOf(c)
	program, standIn := c.run.env.expand(command[0])
	if job := sh.job(); standIn != "" || !sh.LacksProgram(program, job.Env, job.Dir) {
		return ""
	}
	return cannotStartProcess + "error during container init: " + lookPathError(program)
}

// exitCannotExec is the status of an exec that the runtime could not start.
const exitCannotExec = 126

// refusedExec returns a session that fails as the runtime does, if the image is known to lack the shell that a command
// asks for, or to lack both its program and any shell. Otherwise it returns nil: an image with a shell gets all the
// simulated programs, to look around with.
func (sh *containerShell) refusedExec(program string) session {
	job := sh.job()
	lacks := func(name string) bool { return sh.LacksProgram(name, job.Env, job.Dir) }
	if !lacks(program) || !shell.IsShell(program) && !lacks("sh") {
		return nil
	}
	return func(client streams) int {
		output := client.err
		if client.tty {
			output = client.out
		}
		fmt.Fprintf(output, "OCI runtime exec failed: exec failed: unable to start container process: %s\r\n",
			lookPathError(program))
		return exitCannotExec
	}
}

// lookPathError returns the error of Go's exec.LookPath for a program that does not exist, which runc passes on.
func lookPathError(program string) string {
	if strings.Contains(program, "/") {
		return fmt.Sprintf("exec: %q: stat %s: no such file or directory", program, program)
	}
	return fmt.Sprintf("exec: %q: executable file not found in $PATH", program)
}
