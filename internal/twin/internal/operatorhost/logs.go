package operatorhost

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

// logLine is a line of a program's output, without its time and its level.
type logLine struct {
	text    string
	isError bool
}

var (
	// errorLevel matches an error in the formats of klog, logfmt and zap's console, and the plain ones of Go and Java.
	errorLevel = regexp.MustCompile(`^[EF]\d{4} |(?i:\b(level|lvl)="?(error|fatal|panic))|\b(ERROR|FATAL|PANIC)\b|` +
		`^(panic|[Ee]rror|fatal error):`)
	// linePrefix matches what comes before the message in those formats, and differs from one line to the next.
	linePrefix = regexp.MustCompile(`^([IWEF]\d{4} [\d:.]+ +\d+ \S+\] |(ts|time)=("[^"]*"|\S+) |` +
		`\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(Z|[+-][\d:]+)?\s+)`)
	// lostRace matches the conflict that each controller meets now and then, and gets over by itself.
	lostRace = regexp.MustCompile(`the object has been modified|context canceled`)
)

// jsonLine has the fields that zap, slog, logrus and klog give a line in JSON.
type jsonLine struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	Msg     string `json:"msg"`
	Error   string `json:"error"`
	Err     string `json:"err"`
}

func parseLogLine(raw string) logLine {
	raw = strings.TrimSpace(raw)
	line := logLine{text: linePrefix.ReplaceAllString(raw, ""), isError: errorLevel.MatchString(raw)}
	var fields jsonLine
	if json.Unmarshal([]byte(raw), &fields) == nil && cmp.Or(fields.Msg, fields.Message) != "" {
		cause := cmp.Or(fields.Error, fields.Err)
		line.text = strings.TrimSuffix(cmp.Or(fields.Msg, fields.Message)+": "+cause, ": ")
		line.isError = errorLevel.MatchString("level="+fields.Level) || fields.Level == "" && cause != ""
	}
	line.isError = line.isError && !lostRace.MatchString(line.text)
	return line
}

// These bound what is kept of one run's output.
const (
	keptLines     = 200
	maxLineLength = 64 << 10
	lastWordCount = 3
)

// output splits what a program prints into lines, and keeps the last of them.
type output struct {
	partial string
	lines   []logLine
}

// add returns the lines that data completes.
func (o *output) add(data []byte) []logLine {
	text := o.partial + string(data)
	end := strings.LastIndex(text, "\n") + 1
	if len(text)-end > maxLineLength {
		end = len(text)
	}
	o.partial = text[end:]
	var added []logLine
	for raw := range strings.Lines(text[:end]) {
		if line := parseLogLine(raw); line.text != "" {
			added = append(added, line)
		}
	}
	o.lines = append(o.lines, added...)
	o.lines = o.lines[max(0, len(o.lines)-keptLines):]
	return added
}

// usageError matches what Go's flag packages print before their usage, which would be all that the last lines show.
var usageError = regexp.MustCompile(
	`^(flag provided but not defined|unknown (shorthand )?flag|invalid (value|argument))`)

// lastWords returns the last errors of the output, or else its last lines.
func (o *output) lastWords() []string {
	var errors, all []string
	for _, line := range o.lines {
		all = append(all, line.text)
		if line.isError || usageError.MatchString(line.text) {
			errors = append(errors, line.text)
		}
	}
	if len(errors) > 0 {
		all = errors
	}
	return all[max(0, len(all)-lastWordCount):]
}
