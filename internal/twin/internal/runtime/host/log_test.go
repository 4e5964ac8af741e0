package host_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
)

func TestALogKeepsItsNewestLines(t *testing.T) {
	log := &host.Log{Size: 100}
	fmt.Fprint(log, "one\ntwo\nthr")
	fmt.Fprint(log, "ee\nunfinished")
	if got := log.Text(-1); got != "two\nthree\n" {
		t.Errorf("got %q", got)
	}
	log.Close()
	if got := log.Text(1); got != "unfinished" {
		t.Errorf("after Close the last line is %q", got)
	}
}

func TestTailAppliesOnlyToTheLinesBeforeFollowing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &host.Log{}
		fmt.Fprint(log, "1\n2\n")
		time.AfterFunc(time.Second, func() {
			fmt.Fprint(log, "3\n4\n")
			log.Close()
		})
		got := ""
		err := log.Read(t.Context(), host.ReadOptions{Tail: 1, Follow: true}, func(lines []host.Line) error {
			for _, line := range lines {
				got += line.Text
			}
			return nil
		})
		if err != nil || got != "2\n3\n4\n" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
