package render

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/chart.js
	pageScript string
)

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": func(value any) string { return textfmt.Printable(fmt.Sprint(value)) },
		"when": section.when, "details": details, "sideEffects": sideEffects, "workloadRows": workloadRows, "diffLines": diffLines, "chartData": chartDataOf,
		"chain":         func(cause string) []string { return strings.Split(cause, " → ") },
		"seconds":       seconds,
		"severityLabel": severityLabel, "changeLine": changeLine,
		"style":  func() template.CSS { return template.CSS(pageStyle) },
		"script": func() template.JS { return template.JS(pageScript) },
		"policy": policy,
	}).Parse(pageTemplate))
})

// writeHTML writes one file that needs no other. Its script only draws the charts.
func writeHTML(w io.Writer, d document) error { return page().Execute(w, d) }

// policy has the browser load nothing, and run nothing but the page's own script.
func policy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; style-src " + hash(pageStyle) + "; script-src " + hash(pageScript)
}

func seconds(d report.Duration) float64 { return time.Duration(d).Seconds() }

// chartData is what the script gets of a section.
type chartData struct {
	report.Chart
	Played float64 `json:"played"`
	// Marks has when each finding began.
	Marks []float64 `json:"marks"`
}

func chartDataOf(s section) chartData {
	d := chartData{Chart: s.Chart, Played: seconds(s.Played), Marks: []float64{}}
	for _, f := range s.Findings {
		d.Marks = append(d.Marks, seconds(f.At))
	}
	return d
}

type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	for line := range strings.Lines(diff) {
		lines = append(lines, diffLine{map[byte]string{'+': "added", '-': "removed", '@': "faint"}[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return lines
}
