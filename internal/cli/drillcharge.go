package cli

import (
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/drill"
)

// chargeDrill is called before a cluster is copied. If a drill is running there, it takes points and says so.
func chargeDrill(con *console, cluster *rest.Config) error {
	points, err := drill.Runner{Home: home()}.ChargeDiagnosis(cluster.Host)
	sayCharge(con, points)
	return err
}

// chargeDrillForFile is chargeDrill for a snapshot or a dump.
func chargeDrillForFile(con *console, src source.Source) error {
	points, err := drill.Runner{Home: home()}.ChargeDiagnosisOfFile(src)
	sayCharge(con, points)
	return err
}

func sayCharge(con *console, points int) {
	if points > 0 {
		con.say(fmt.Sprintf("A drill is running on this cluster, so this costs %d points, as a hint does.", points))
	}
}
