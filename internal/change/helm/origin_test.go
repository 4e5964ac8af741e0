package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"

	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

var webRelease = Release{Namespace: "shop", Name: "web", Driver: secretDriver}

// revisionOf returns a revision of webRelease, as it is read from its record.
func revisionOf(t *testing.T, number int, status common.Status, manifest string, hooks ...*releasev1.Hook) *Revision {
	t.Helper()
	revision := &Revision{
		Release: &releasev1.Release{
			Name: "web", Namespace: "shop", Version: number, Info: &releasev1.Info{}, Hooks: hooks,
			Manifest: "# Source: web\n" + strings.ReplaceAll(manifest, "\t", " "),
		},
		record: fakeapi.Parse(t, fmt.Sprintf("{kind: Secret, metadata: {name: %s, labels: {owner: helm, name: web}}}",
			webRelease.Record(number).Object.Name)),
	}
	record, err := revision.recordWithStatus(status, "")
	if err == nil {
		revision, err = decodeRevision(record)
	}
	if err != nil {
		t.Fatal(err)
	}
	return revision
}

// historyOf reads words such as 2:failed:b, with a number, a status and a manifest. A rollback ends in <.
func historyOf(t *testing.T, text string) History {
	var history History
	for word := range strings.FieldsSeq(text) {
		word, isRollback := strings.CutSuffix(word, "<")
		fields := strings.Split(word, ":")
		number, _ := strconv.Atoi(fields[0])
		revision := revisionOf(t, number, common.Status(fields[1]), "# "+fields[2])
		if isRollback {
			revision.Info.Description = "Rollback to 1"
		}
		history = append(history, revision)
	}
	return history
}

func TestWayBack(t *testing.T) {
	installHelm(t, "")
	const back, later = "", "later"
	for _, test := range []struct{ name, command, before, made, now, want string }{
		{"an upgrade", "upgrade", "1:deployed:a", "2::b", "1:superseded:a 2:deployed:b", "rollback web 1"},
		{"a kill", "upgrade", "1:deployed:a", "2::b", "1:deployed:a 2:pending-upgrade:b", "failed rollback web 1"},
		{"a kill before the revision", "upgrade", "1:deployed:a", "2::b", "1:deployed:a", back},
		{"an upgrade that changes nothing", "upgrade", "1:deployed:a", "2::a", "1:superseded:a 2:deployed:a",
			"rollback web 1"},
		{"after a failed upgrade", "upgrade", "1:deployed:a 2:failed:b", "3::c",
			"1:superseded:a 2:failed:b 3:deployed:c", "rollback web 1"},
		{"a later release", "upgrade", "1:deployed:a", "2::b", "2:superseded:b 3:deployed:c", later},
		{"a later release of the same", "upgrade", "1:deployed:a", "2::b", "2:superseded:b 3:deployed:b", later},
		{"another's revision of that number", "upgrade", "1:deployed:a", "2::b", "2:deployed:c", later},
		{"a later uninstall", "upgrade", "1:deployed:a", "2::b", "", later},
		{"a later release that was undone", "upgrade", "1:deployed:a", "2::b",
			"1:superseded:a 3:superseded:c 4:deployed:b<", "rollback web 1"},
		{"rolled back already", "upgrade", "1:deployed:a", "2::b", "2:failed:b 3:deployed:a<", back},
		{"a rollback that was killed", "upgrade", "1:deployed:a", "2::b",
			"1:deployed:a 2:failed:b 3:pending-rollback:a", "failed rollback web 1"},
		{"a pruned history", "upgrade", "1:deployed:a", "2::b", "2:deployed:b", "no longer in its history"},
		{"an install", "install", "", "1::a", "1:deployed:a", "uninstall web"},
		{"an install that is gone", "install", "", "1::a", "", back},
		{"an install over a kept history", "install", "1:uninstalled:a", "2::b", "1:superseded:a 2:deployed:b",
			"uninstall web keep-history"},
		{"an uninstall", "uninstall", "1:superseded:a 2:deployed:b", "", "", "superseded uninstalled rollback web 2"},
		{"an uninstall that kept the history", "uninstall", "1:deployed:a", "", "1:uninstalled:a", "rollback web 1"},
		{"an uninstall that was killed", "uninstall", "1:deployed:a", "", "1:uninstalling:a", "rollback web 1"},
		{"an uninstall that never began", "uninstall", "1:deployed:a", "", "1:deployed:a", back},
		{"an install after an uninstall", "uninstall", "1:deployed:a", "", "1:deployed:b", later},
	} {
		origin := OriginOf(parse(t, "helm "+test.command+" web"), historyOf(t, test.before))
		if made := historyOf(t, test.made).Latest(); made != nil {
			origin.Made = new(made.mark())
		}
		stored, _ := json.Marshal(origin)
		var read Origin
		if err := json.Unmarshal(stored, &read); err != nil {
			t.Fatal(err)
		}
		way, err := read.WayBack(historyOf(t, test.now))
		got := describeWay(t, way)
		if errors.Is(err, ErrLaterRelease) {
			got = later
		} else if err != nil && strings.Contains(err.Error(), test.want) && test.want != back {
			continue
		}
		if got != test.want || err != nil && got != later {
			t.Errorf("%s: got %q and %v, want %q", test.name, got, err, test.want)
		}
	}
}

// describeWay returns the statuses that the steps give to records, and then the command.
func describeWay(t *testing.T, way WayBack) string {
	var words []string
	for _, step := range way.RecordSteps {
		revision, err := decodeRevision(step.After)
		if err != nil || step.After.GetLabels()["status"] != revision.Info.Status.String() {
			t.Fatalf("the record %v gives %v", step.After, err)
		}
		words = append(words, revision.Info.Status.String())
	}
	if way.Command != nil {
		words = append(words, way.Command.typed[1:]...)
		if way.Command.isOn("keep-history") {
			words = append(words, "keep-history")
		}
	}
	return strings.Join(words, " ")
}

func TestGoingBackKeepsTheHistoryAndSomeFlags(t *testing.T) {
	installHelm(t, "")
	c := parse(t, "helm upgrade web c --set a=b --atomic --timeout 9m --force-conflicts --history-max 50")
	origin := OriginOf(c, historyOf(t, "1:deployed:a"))
	now := historyOf(t, "1:superseded:a 2:deployed:b")
	origin.Made = new(now.Latest().mark())
	way, err := origin.WayBack(now)
	if err != nil {
		t.Fatal(err)
	}
	const want = "helm rollback --history-max=0 --force-conflicts=true --timeout=9m --namespace=shop -- web 1"
	if got := strings.Join(way.Command.Args(), " "); got != want {
		t.Errorf("got %s", got)
	}
}
