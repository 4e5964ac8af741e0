package history

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/report"
)

func TestARecordIsStoredWithoutCredentials(t *testing.T) {
	entry, err := At(t.TempDir()).Begin(report.Shipment{Reason: "postgres://app:canary@db is refused"})
	if err != nil {
		t.Fatal(err)
	}
	defer entry.Close()
	stored, err := os.ReadFile(filepath.Join(entry.dir.Name(), recordFile))
	if err != nil || !strings.Contains(string(stored), "postgres://app:MASKED@db is refused") {
		t.Errorf("got %s (%v)", stored, err)
	}
}

// The first release wrote this record. It has credentials outside Secrets, each with the word CANARY in it.
func TestAnOldRecordIsShownWithoutItsCredentials(t *testing.T) {
	all, err := At("testdata/format-1-credentials").All()
	if err != nil || len(all) == 0 {
		t.Fatalf("got %d records: %v", len(all), err)
	}
	shown, _ := json.Marshal(all)
	shows := func(text string) bool { return strings.Contains(string(shown), text) }
	if shows("CANARY") || !shows("POSTGRES_PASSWORD=MASKED") || !shows("@db.example.test/shop") {
		t.Errorf("got %s", shown)
	}
}

func TestAnOldDiffHidesAValueWhoseNameIsOutOfSight(t *testing.T) {
	const diff = "@@ -20,7 +20,7 @@\n           value: %\n-        image: a\n+        image: b\n"
	if got := maskStored(strings.Replace(diff, "%", "canary", 1)); got != strings.Replace(diff, "%", "MASKED", 1) {
		t.Errorf("got %s", got)
	}
}
