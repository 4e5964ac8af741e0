package cli

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// twinFlags says how a twin is set up.
type twinFlags struct {
	version         string
	assume          assumeFlag
	maxPods         int
	verbosity       int
	realTime        bool
	offline         bool
	withoutStandIns []string
	operators       operatorFlags
}

func (f *twinFlags) addTo(c *cobra.Command) {
	f.addWithoutVersionTo(c)
	addSection(c, twinSection, func(set *pflag.FlagSet) {
		set.StringVar(&f.version, "kubernetes-version", "",
			"Run the twin as this version, "+release.Range()+" (default the version of the cluster that is read)")
	})
}

// addWithoutVersionTo leaves out --kubernetes-version, for a twin that must have the version of its source.
func (f *twinFlags) addWithoutVersionTo(c *cobra.Command) {
	addSection(c, twinSection, func(set *pflag.FlagSet) {
		f.assume.addTo(set)
		set.IntVar(&f.maxPods, "max-pods", 0,
			"How many pods a change may create in the twin (default twice what its nodes hold, and at least 1000)")
		set.IntVarP(&f.verbosity, "v", "v", 0,
			"Show the logs of the twin's Kubernetes components on stderr; a higher number shows more")
		set.BoolVar(&f.realTime, "real-time", false,
			"Run the twin on the wall clock. It is slow; use it if the virtual clock freezes")
		set.BoolVar(&f.offline, "offline", false,
			"Do not contact image registries, nor chart repositories off loopback (also KUBEDRY_OFFLINE=1)")
		set.StringSliceVar(&f.withoutStandIns, "without-stand-in", nil,
			"Switch off this stand-in, one of those that kubedry stand-ins lists; repeatable")
	})
	f.operators.addTo(c)
	completeFlag(c, "without-stand-in", completeOneOf(standins.Names()...))
}

func (f *twinFlags) parse(c *cobra.Command) error {
	if c.Flags().Changed("max-pods") && (f.maxPods < 1 || f.maxPods > math.MaxInt32) {
		return fmt.Errorf("--max-pods is from 1 to %d, not %d", math.MaxInt32, f.maxPods)
	}
	if err := standins.CheckNames(f.withoutStandIns); err != nil {
		return fmt.Errorf("--without-stand-in: %w", err)
	}
	if err := f.operators.parse(c); err != nil {
		return err
	}
	if f.version == "" {
		return nil
	}
	version, err := release.Parse(f.version)
	if err != nil {
		return fmt.Errorf("--kubernetes-version: %w", err)
	}
	f.version = version
	return nil
}

// options returns all that a twin needs but its source. The rules of the config file come after those of --assume.
func (f *twinFlags) options(ctx context.Context, con *console, configured assumptions.Rules) (twin.Options, error) {
	assumptions, err := f.assume.read(ctx, configured)
	if err != nil {
		return twin.Options{}, err
	}
	if err := f.operators.check(ctx, con); err != nil {
		return twin.Options{}, err
	}
	options := twin.Options{
		Config: twin.Config{
			Assumptions:     assumptions,
			RealTime:        f.realTime,
			Verbosity:       f.verbosity,
			Version:         f.version,
			MaxPods:         f.maxPods,
			WithoutStandIns: f.withoutStandIns,
			Operators:       f.operators.settings,
		},
		Home:   home(),
		Log:    con.ErrOut,
		OnPull: con.progressLine().showTwin,
	}
	options.Operators.Offline = f.isOffline()
	if !f.isOffline() {
		options.LookUp = new(registry.Client).LookUp
	}
	return options, nil
}

func (f *twinFlags) isOffline() bool {
	return f.offline || !slices.Contains([]string{"", "0", "false"}, os.Getenv("KUBEDRY_OFFLINE"))
}

// readInput returns the content of a file that the user has named. The file may be a pipe that never ends.
func readInput(ctx context.Context, reader *manifest.Reader, name string) ([]byte, error) {
	return interruptible(ctx, func() ([]byte, error) { return reader.Bytes(ctx, name) })
}

// wholeFlag switches slices off.
type wholeFlag struct {
	isSet  bool
	shared slice.Slicer
}

func (f *wholeFlag) addTo(c *cobra.Command) {
	addSection(c, twinSection, func(set *pflag.FlagSet) {
		set.BoolVar(&f.isSet, "whole", false,
			"Play all of a large cluster, and not only the slice that the change can reach")
	})
}

// slicer returns the one slicer of all the command's rehearsals, or nil if they are to play the whole cluster.
func (f *wholeFlag) slicer() *slice.Slicer {
	if f.isSet {
		return nil
	}
	return &f.shared
}

// horizonFlag limits the cluster time that is played. Its zero value leaves the limit to the rehearsal.
type horizonFlag struct{ limit time.Duration }

func (f *horizonFlag) addTo(c *cobra.Command) {
	addSection(c, twinSection, func(set *pflag.FlagSet) {
		set.DurationVar(&f.limit, "horizon", 0,
			"How much cluster time to play at most (default 15m, and longer while there is progress)")
	})
}

func (f *horizonFlag) parse(c *cobra.Command) error {
	if c.Flags().Changed("horizon") && f.limit <= 0 {
		return fmt.Errorf("--horizon must be positive, not %s", f.limit)
	}
	return nil
}
