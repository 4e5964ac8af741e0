package network

import (
	"fmt"
	"testing"

	"k8s.io/client-go/informers"

	"github.com/kubedry/kubedry/internal/kube/corefile"
)

func TestThePluginKubernetesHasItsBlocksZones(t *testing.T) {
	config, _ := corefile.Parse("cluster.local:53 {\n kubernetes\n}")
	stack := NewFabric(informers.NewSharedInformerFactory(nil, 0), Server{}, false).AddNode("node", []string{"192.0.2.10"}, nil)
	answer := CoreDNS{Stack: stack, Corefile: func() corefile.Corefile { return config }}.Answer(Query{Name: "10-0-0-1.shop.pod.cluster.local"})
	if fmt.Sprint(answer.Addresses) != "[10.0.0.1]" {
		t.Errorf("got %+v", answer)
	}
}
