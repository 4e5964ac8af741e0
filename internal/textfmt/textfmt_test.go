package textfmt

import (
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	noonInParis := time.Date(2026, 1, 2, 12, 0, 59, 0, time.FixedZone("CET", 3600))
	for _, c := range []struct{ got, want string }{
		{Count(0, "pod"), "0 pods"},
		{Count(1, "pod"), "1 pod"},
		{Some([]string{"a", "b"}, 2), "a, b"},
		{Some([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"},
		{Some(Distinct([]string{"b", "", "a", "b", ""}), 5), "b, , a"},
		{Minute(noonInParis), "2026-01-02 11:00 UTC"},
		{Place("", "https://prod"), "https://prod"},
		{Place("prod", "https://prod"), "context prod at https://prod"},
		{Printable("é\x1b[2J\u202e\n\t"), `é\x1b[2J\u202e` + "\n\t"},
		{OneLine(" a\n\tb\r"), `a b\r`},
		{ShellWord("deploy/web"), "deploy/web"},
		{ShellWord(""), "''"},
		{ShellWord("it's $HOME"), `'it'\''s $HOME'`},
		{Columns("> ", [][]string{{"NAME", "AGE"}, {"a\tlong\nname", "1"}}), "> NAME         AGE\n> a long name  1\n"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
