package lab

import "testing"

func TestScriptOf(t *testing.T) {
	tests := []struct {
		command []string
		want    string
	}{
		{nil, ""},
		{[]string{"echo a b | wc -w"}, "echo a b | wc -w"},
		{[]string{"ls", "/etc/*.conf", "|", "wc", "-l", "2>&1"}, "ls /etc/*.conf | wc -l 2>&1"},
		{[]string{"sed", "-i", "s/a b/c/", "file"}, "sed -i 's/a b/c/' file"},
		{[]string{"echo", "$HOME"}, "echo '$HOME'"},
	}
	for _, test := range tests {
		if got := scriptOf(test.command); got != test.want {
			t.Errorf("%q: got %s, want %s", test.command, got, test.want)
		}
	}
}
