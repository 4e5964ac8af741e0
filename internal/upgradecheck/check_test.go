package upgradecheck

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

const exampleList = `# A comment.
twin/wiring.go
	It repeats the wiring,
	step by step.
	k8s.io/example/server/run.go
		Server.Run
		timeout
	It quotes an error.
	k8s.io/example/server/run.go
		"is not ready"
`

const exampleUpstream = `package server

const (
	retries = 3
	timeout = 30
)

// Run starts the server.
func (s *Server[T]) Run() error {
	s.prepare(timeout, retries)
	return nil
}

func Run() error { return errors.New("the server is " + "not ready") }
`

const exampleOurs = `package twin

// message is from k8s.io/example/server/run.go.
const message = "it is not ready"
`

func filesWith(path, text string) fs.FS { return fstest.MapFS{path: {Data: []byte(text)}} }

func upstreamWith(text string) fs.FS { return filesWith("k8s.io/example/server/run.go", text) }

// problemsAfter records exampleUpstream in exampleList, and returns all the problems with the files as they are given.
func problemsAfter(t *testing.T, ours, upstream fs.FS) string {
	t.Helper()
	list, err := ParseList(exampleList)
	if err != nil {
		t.Fatal(err)
	}
	list.Update(NewSource(upstreamWith(exampleUpstream)))
	list, err = ParseList(list.String())
	if err != nil {
		t.Fatal(err)
	}
	inComments, err := CheckComments(list.Dependencies, ours, upstream)
	if err != nil {
		t.Fatal(err)
	}
	changed := CheckDependencies(list.Dependencies, NewSource(ours), NewSource(upstream))
	var lines []string
	for _, problem := range append(changed, inComments...) {
		lines = append(lines, problem.String())
	}
	return strings.Join(lines, "\n")
}

func TestChangesOfUpstream(t *testing.T) {
	const (
		file   = "k8s.io/example/server/run.go"
		wiring = "It repeats the wiring, step by step."
	)
	tests := []struct{ name, old, new, want string }{
		{name: "a comment", old: "	return nil", new: "	// All is well.\n\n	return nil /* really */"},
		{name: "line breaks", old: "(timeout, retries)", new: "(\ntimeout,\nretries,\n)"},
		{name: "another constant", old: "retries = 3", new: "retries = 4"},
		{name: "a function of the method's name", old: "errors.New", new: "fmt.Errorf"},
		{
			name: "a new step", old: "	return nil", new: "	s.warmUp()\n	return nil",
			want: "twin/wiring.go: Server.Run in " + file + " has changed. " + wiring,
		},
		{
			name: "a constant's value", old: "timeout = 30", new: "timeout = 60",
			want: "twin/wiring.go: timeout in " + file + " has changed. " + wiring,
		},
		{
			name: "a method's name", old: "[T]) Run", new: "[T]) Start",
			want: "twin/wiring.go: " + file + " does not declare Server.Run. " + wiring,
		},
		{
			name: "a message that stays only in a comment", old: `"not ready")`, new: `"down" /* "is not ready" */)`,
			want: "twin/wiring.go: " + file + ` no longer has the message "is not ready". It quotes an error.`,
		},
	}
	for _, test := range tests {
		upstream := strings.Replace(exampleUpstream, test.old, test.new, 1)
		if upstream == exampleUpstream {
			t.Fatalf("%s: the example does not have %q", test.name, test.old)
		}
		if got := problemsAfter(t, filesWith("twin/wiring.go", exampleOurs), upstreamWith(upstream)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.name, got, test.want)
		}
	}
}

func TestChangesOfOurFiles(t *testing.T) {
	tests := []struct{ name, path, text, want string }{
		{"a moved file", "twin/moved.go", exampleOurs, "twin/wiring.go: this file is listed, and does not exist"},
		{"a reworded message", "twin/wiring.go", "package twin", `is listed with the message "is not ready"`},
		{
			"a new go:linkname", "twin/wiring.go", exampleOurs + "//go:linkname r k8s.io/example/server.retries",
			"twin/wiring.go: its go:linkname to k8s.io/example/server.retries is not listed",
		},
		{"a listed go:linkname", "twin/wiring.go", exampleOurs + "//go:linkname t k8s.io/example/server.timeout", ""},
		{
			"a wrong path", "twin/wiring.go", exampleOurs + "// See k8s.io/example/server/start.go.",
			"twin/wiring.go: a comment names k8s.io/example/server/start.go, which does not exist",
		},
	}
	for _, test := range tests {
		got := problemsAfter(t, filesWith(test.path, test.text), upstreamWith(exampleUpstream))
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s:\n got %s\nwant %s", test.name, got, test.want)
		}
	}
}

func TestAMessageIsTracedToTheFileThatDeclaresIt(t *testing.T) {
	ours := NewSource(fstest.MapFS{
		"messages/a.go":      {Data: []byte(`package messages; const a = "FailedMount"`)},
		"messages/a_test.go": {Data: []byte(`package messages; const test = "Failed"`)},
		"messages/b.go":      {Data: []byte(`package messages; const b = "Failed"`)},
	})
	if got, err := ours.FileWithString("messages", "Failed"); got != "messages/b.go" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := ours.FileWithString("messages", "Mount"); err == nil {
		t.Errorf("a part of a string was found in %s", got)
	}
}

func TestAMalformedListIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"A heading":                            "line 1: expected the path",
		"a.go\n\tk8s.io/x/b.go\n\t\tRun":       "line 3: a reason and an upstream file must come before Run",
		"a.go\n\tWhy.\n\t\tRun":                "line 3: a reason and an upstream file must come before Run",
		"a.go\n\tWhy.\n\tk8s.io/b.go\n\t\t\"x": `line 4: "x is not a message`,
	} {
		if _, err := ParseList(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
