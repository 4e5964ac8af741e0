package standin

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

func TestStandInsMatchTheirList(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.start()
		var names []string
		for i, standIn := range f.set.running {
			names = append(names, standIn.Name())
			if i < len(standins.All) && !slices.Equal(standIn.Handles(), standins.All[i].Handles) {
				f.Errorf("%s handles %v, which is not what is listed", standIn.Name(), standIn.Handles())
			}
		}
		if !slices.Equal(names, standins.Names()) {
			f.Errorf("the stand-ins that run are %v, and those that are listed %v", names, standins.Names())
		}
		if off := f.set.Status().Off; off != nil {
			f.Errorf("these are reported as switched off: %v", off)
		}
	})
}

func TestEachStandInCanBeSwitchedOff(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.start(standins.Names()...)
		f.wait(time.Minute)
		status := f.set.Status()
		for _, name := range standins.Names() {
			if status.Runs(name) {
				f.Errorf("%s runs", name)
			}
		}
		for _, off := range status.Off {
			if off.Undone != nil {
				f.Errorf("in an empty cluster %s has left undone %v", off.Name, off.Undone)
			}
		}
	})
}

func TestAWrongNameIsRefused(t *testing.T) {
	_, err := Start(t.Context(), Env{}, &Gateway{}, []string{"storage"})
	if err == nil || !strings.Contains(err.Error(), `"storage"`) {
		t.Errorf("got %v", err)
	}
}

func TestAnIdleClusterCostsNoRequests(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(gatedPod("web"), claimOf("data", "missing"), unschedulablePod("big", "1"))
		f.start()
		f.wait(time.Minute)
		f.kube.ClearActions()
		f.wait(time.Hour)
		for _, action := range f.kube.Actions() {
			if action.GetVerb() != "watch" {
				f.Errorf("work that is blocked has caused a %s of %s", action.GetVerb(), action.GetResource().Resource)
			}
		}
		if due := f.set.Due(); len(due) > 0 {
			f.Errorf("work that is blocked is due: %v", due)
		}
	})
}
