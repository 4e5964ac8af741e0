package cli

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/imagecache"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// autoOperators is the value of --operator that has kubedry choose.
const autoOperators = "auto"

// operatorFlagNames has the flags that make programs run. Only a command line may set them.
var operatorFlagNames = []string{"operator", "operator-image", "operator-wait"}

// operatorFlags says whose real programs run in a twin.
type operatorFlags struct {
	workloads, images []string
	wait              time.Duration

	// settings is set by parse.
	settings operators.Settings
}

func (f *operatorFlags) addTo(c *cobra.Command) {
	addSection(c, twinSection, func(set *pflag.FlagSet) {
		set.StringArrayVar(&f.workloads, "operator", nil,
			"Run the real program of the workload NAMESPACE/NAME in a sandbox, or auto for those that are needed; "+
				"NAMESPACE/NAME=PROGRAM runs a program of this machine, with no sandbox; repeatable")
		set.StringArrayVar(&f.images, "operator-image", nil,
			"Take an operator's image from an OCI layout or a docker save file, as IMAGE=PATH; repeatable")
		set.DurationVar(&f.wait, "operator-wait", operators.DefaultWait,
			"How long to wait on the wall clock for an operator whose resource lags")
	})
	completeFlag(c, "operator", completeOneOf(autoOperators))
}

func (f *operatorFlags) parse(c *cobra.Command) error {
	if len(f.workloads) == 0 {
		for _, name := range operatorFlagNames {
			if c.Flags().Changed(name) {
				return fmt.Errorf("--%s needs --operator, which says whose program to run", name)
			}
		}
		return nil
	}
	if f.wait < time.Second || f.wait > time.Hour {
		return fmt.Errorf("--operator-wait is from 1s to 1h, not %s", f.wait)
	}
	f.settings = operators.Settings{Wait: f.wait, ImageFiles: map[string]string{}}
	for _, text := range f.workloads {
		if err := f.addWorkload(text); err != nil {
			return fmt.Errorf("--operator: %w", err)
		}
	}
	for _, text := range f.images {
		if err := f.addImage(text); err != nil {
			return fmt.Errorf("--operator-image: %w", err)
		}
	}
	return nil
}

func (f *operatorFlags) addWorkload(text string) error {
	if text == autoOperators {
		f.settings.Auto = true
		return nil
	}
	request, err := operators.ParseRequest(text)
	if err != nil {
		return err
	}
	if request.Program != "" {
		if request.Program, err = exec.LookPath(request.Program); err != nil {
			return err
		}
		if request.Program, err = filepath.Abs(request.Program); err != nil {
			return err
		}
	}
	earlier, isRepeated := f.settings.RequestFor(kube.Ref{Namespace: request.Namespace, Name: request.Name})
	if isRepeated && earlier != request {
		return fmt.Errorf("%s is given twice, with different programs", request)
	}
	if !isRepeated {
		f.settings.Requests = append(f.settings.Requests, request)
	}
	return nil
}

func (f *operatorFlags) addImage(text string) error {
	image, path, _ := strings.Cut(text, "=")
	if image == "" || path == "" {
		return fmt.Errorf("%q is not IMAGE=PATH", text)
	}
	var err error
	f.settings.ImageFiles[image], err = filepath.Abs(path)
	return err
}

// check returns an error if the operators could not be run, before any cluster is read.
// It tells the user of each program that will have no sandbox.
func (f *operatorFlags) check(ctx context.Context, con *console) error {
	if len(f.workloads) == 0 {
		return nil
	}
	if _, err := imagecache.New(twin.ImageOptions(home(), f.settings)); err != nil {
		return fmt.Errorf("--operator-image: %w", err)
	}
	needsSandbox := f.settings.Auto
	for _, request := range f.settings.Requests {
		if request.Program == "" {
			needsSandbox = true
			continue
		}
		con.say(fmt.Sprintf("%s will run for %s. This is no sandbox: it can do all that you can on this machine.",
			request.Program, request))
	}
	if !needsSandbox {
		return nil
	}
	if err := sandbox.Check(ctx); err != nil {
		const advice = "A program of this machine needs none: --operator NAMESPACE/NAME=PROGRAM"
		return fmt.Errorf("--operator: %w\n%s", err, advice)
	}
	return nil
}
