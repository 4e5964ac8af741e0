package change

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestChangedFields(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{`{"metadata":{"resourceVersion":"1"}}`, `{"metadata":{"resourceVersion":"2"}}`, nil},
		{`{"a":[{"b":1},{"b":2}]}`, `{"a":[{"b":1},{"b":3}]}`, []string{"a[1].b"}},
		{`{"a":[1]}`, `{"a":[1,2]}`, []string{"a"}},
		{`{"a":1}`, `{"b":{"c":1,"d":{}}}`, []string{"a", "b.c", "b.d"}},
	} {
		var before, after map[string]any
		if json.Unmarshal([]byte(c.before), &before) != nil || json.Unmarshal([]byte(c.after), &after) != nil {
			t.Fatal("bad case")
		}
		if got := ChangedFields(before, after); !slices.Equal(got, c.want) {
			t.Errorf("%s to %s: got %v, want %v", c.before, c.after, got, c.want)
		}
	}
}
