package render

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/kubedry/kubedry/internal/report"
)

// observation is what testdata/harness.html found in the page.
type observation struct {
	Lanes, Groups, Nodes, Colours []string
	LastLane, FlagLeadsTo         string
	Curves, Elements, NearEvents  int
	Marked                        bool
}

// browse opens a report in Chromium, which can reach only the test's own server.
// The test fails if the page asks that server for anything else.
func browse(t *testing.T, r report.Report, flags ...string) (seen observation) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip("chromium is not on the path")
	}
	page := written(t, Rehearsal(r), HTML)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/":
			http.ServeFile(w, request, "testdata/harness.html")
		case "/report":
			_, _ = io.WriteString(w, page)
		default:
			t.Errorf("the page asks for %s", request.URL)
		}
	}))
	defer server.Close()
	args := slices.Concat(flags, []string{
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking",
		"--user-data-dir=" + t.TempDir(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--no-proxy-server", "--dump-dom", server.URL,
	})
	dom, err := exec.CommandContext(t.Context(), "chromium", args...).Output()
	result := regexp.MustCompile(`<pre id="result">(.+)</pre>`).FindSubmatch(dom)
	if err != nil || result == nil || json.Unmarshal([]byte(html.UnescapeString(string(result[1]))), &seen) != nil {
		t.Fatalf("%v: %s", err, dom)
	}
	return seen
}

func TestPageInABrowser(t *testing.T) {
	const text = `</script><img src="/fetched" onerror="document.write(1)">`
	light := browse(t, reportWith(text))
	namesAreText := slices.Equal(light.Lanes, []string{text}) && slices.Equal(light.Nodes, []string{"Node " + text})
	if !namesAreText || len(light.Groups) != 1 || light.Curves != 3 {
		t.Errorf("the chart is wrong: %+v", light)
	}
	if light.NearEvents != 1 || !light.Marked || light.FlagLeadsTo != "finding error" {
		t.Errorf("the finding and its moment are not linked: %+v", light)
	}
	dark := browse(t, reportWith(text), "--blink-settings=preferredColorScheme=0")
	bothDiffer := dark.Colours[0] != light.Colours[0] && dark.Colours[1] != light.Colours[1]
	if light.Colours[0] != "rgb(255, 255, 255)" || !bothDiffer {
		t.Errorf("the colours are %v when light and %v when dark", light.Colours, dark.Colours)
	}
}

func TestOnlyTheVisiblePodsAreDrawn(t *testing.T) {
	r := reportWith("web")
	r.Chart.Lanes = slices.Repeat(r.Chart.Lanes, 5000)
	for i := range r.Chart.Lanes {
		r.Chart.Lanes[i].Pod = fmt.Sprint("web-", i)
	}
	if seen := browse(t, r); seen.Lanes[0] != "web-0" || seen.LastLane != "web-4999" || seen.Elements > 1000 {
		t.Errorf("%d elements, with the lanes from %s to %s", seen.Elements, seen.Lanes[0], seen.LastLane)
	}
}
