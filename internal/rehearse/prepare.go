package rehearse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/diagnose"
	"github.com/kubedry/kubedry/internal/kubectl"
	"github.com/kubedry/kubedry/internal/manifest"
	"github.com/kubedry/kubedry/internal/source"
)

// prepare applies the source's manifests and lets the cluster settle.
func (s *stage) prepare(ctx context.Context, src source.Source) error {
	s.Announce("loading " + src.Name)
	s.play(ctx, s.aside(diagnose.Linger))
	for _, files := range src.Stages() {
		// An object may need one that comes later in the files.
		if s.apply(ctx, files) == nil {
			continue
		}
		if err := s.apply(ctx, files); err != nil {
			return fmt.Errorf("--against %s cannot be applied to the built-in cluster:\n%w", src.Name, err)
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
