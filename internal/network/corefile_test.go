package network

import (
	"fmt"
	"testing"

	"k8s.io/client-go/informers"
)

func TestParseCorefile(t *testing.T) {
	for text, want := range map[string]string{
		". {\n errors # a comment {\n cache 30 {\n success 9984 }\n}": "[{[.] [{errors [] []} {cache [30] [[success 9984]]}]}]",
		"a:53 b { health { lameduck 5s } }\r\n.\r\n{\r\n}":            "[{[a:53 b] [{health [] [[lameduck 5s]]}]} {[.] []}]",
		". {\n errors": "unexpected end of file: a '}' is missing",
		". {\n}\n}":    "unexpected '}'",
		"{ errors }":   "unexpected '{'",
	} {
		parsed, err := ParseCorefile(text)
		got := fmt.Sprint(parsed)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestThePluginKubernetesHasItsBlocksZones(t *testing.T) {
	corefile, _ := ParseCorefile("cluster.local:53 {\n kubernetes\n}")
	stack := NewFabric(informers.NewSharedInformerFactory(nil, 0), Server{}, false).AddNode("node", []string{"192.0.2.10"}, nil)
	answer := CoreDNS{Stack: stack, Corefile: func() Corefile { return corefile }}.Answer(Query{Name: "10-0-0-1.shop.pod.cluster.local"})
	if fmt.Sprint(answer.Addresses) != "[10.0.0.1]" {
		t.Errorf("got %+v", answer)
	}
}
