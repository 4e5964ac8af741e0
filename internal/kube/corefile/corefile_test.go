package corefile

import (
	"fmt"
	"testing"
)

func TestParse(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{
			". {\n errors # a comment {\n cache 30 {\n success 9984 }\n}",
			"[{[.] [{errors [] []} {cache [30] [[success 9984]]}]}]",
		},
		{
			"a:53 b { health { lameduck 5s } }\r\n.\r\n{\r\n}",
			"[{[a:53 b] [{health [] [[lameduck 5s]]}]} {[.] []}]",
		},
		{". {\n errors", "unexpected end of file: a '}' is missing"},
		{". {\n}\n}", "unexpected '}'"},
		{"{ errors }", "unexpected '{'"},
	} {
		parsed, err := Parse(test.text)
		got := fmt.Sprint(parsed)
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%q: got %s, want %s", test.text, got, test.want)
		}
	}
}
