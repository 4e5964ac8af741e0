package rehearse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/diagnose"
	"github.com/kubedry/kubedry/internal/kubectl"
	"github.com/kubedry/kubedry/internal/manifest"
)

// catchUp is how long controllers get to take a copy in: a round of metrics and one of autoscaling.
// Whatever was under way in the source still is when the change is made.
const catchUp = 20 * time.Second

// prepare applies the source's manifests and lets the cluster settle.
func (s *stage) prepare(ctx context.Context) error {
	src := s.Source()
	s.Announce("loading " + src.Name)
	if src.Copy != nil {
		time.Sleep(catchUp)
	}
	// Without the source's pods, the controllers must first make their own.
	if gap, hidden := s.Gaps().OfKind("Pod", ""); src.Copy == nil || hidden && len(gap.ReadIn) == 0 {
		s.play(ctx, s.aside(diagnose.Linger))
	}
	onto := "the built-in cluster"
	if src.Copy != nil {
		onto = "its own nodes"
	}
	for _, files := range src.Stages() {
		// An object may need one that comes later in the files.
		if s.apply(ctx, files) == nil {
			continue
		}
		if err := s.apply(ctx, files); err != nil {
			return fmt.Errorf("--against %s cannot be applied to %s:\n%w", src.Name, onto, err)
		}
	}
	return nil
}

func (s *stage) apply(ctx context.Context, files []manifest.File) error {
	apply, err := kubectl.Apply(files)
	if err != nil {
		return err
	}
	scene := s.aside(diagnose.Linger)
	run, err := kubectl.Start(apply, s.Config(), s.Dir())
	if err != nil {
		return err
	}
	<-run.Done()
	scene.patience.LookAhead = time.Now().Add(time.Minute)
	s.play(ctx, scene)
	if failure := run.Record().Failure; failure != "" {
		return errors.New(failure)
	}
	return nil
}
