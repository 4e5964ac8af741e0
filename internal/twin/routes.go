package twin

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/registry"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// The descriptors that a twin's process inherits.
const (
	// ControlFD is the socket on which the twin serves its parent.
	ControlFD = control.FirstFD + iota
	// CallbackFD is the socket on which the twin calls its parent.
	CallbackFD
	// APIPortFD listens for clients of the Kubernetes API. It is there if LoadRequest.Ports is set.
	APIPortFD
	// ControlPortFD listens for calls from a lab's users. Only a lab has it.
	ControlPortFD
	// OperatorPortFD listens for operators' requests to the Kubernetes API. It is there if Config.RunsOperators.
	OperatorPortFD
)

// Nothing is the input or the result of a route that has none.
type Nothing struct{}

// The calls of a parent to its twin, on the control socket. The twin's clock stands still between them, until a lab
// is opened. Once the twin has failed, each of them answers with that failure.
var (
	// LoadRoute boots the twin from its source, and answers when its nodes take pods. It is the first call.
	LoadRoute = control.Route[LoadRequest, Nothing]{Method: http.MethodPut, Path: "/v1/cluster"}
	// OpenLabRoute prepares a lab, and lets its users in for good. The twin takes no job after it.
	OpenLabRoute = control.Route[Nothing, Nothing]{Method: http.MethodPost, Path: "/v1/lab"}
	// AwaitFailureRoute answers only when the twin has failed.
	AwaitFailureRoute = control.Route[Nothing, Nothing]{Method: http.MethodGet, Path: "/v1/failure"}
)

// JobRoute returns the route that does the job of that name, such as a rehearsal, with its input and result encoded.
func JobRoute(name string) control.Route[json.RawMessage, json.RawMessage] {
	return control.Route[json.RawMessage, json.RawMessage]{Method: http.MethodPost, Path: "/v1/jobs/" + name}
}

// The calls of a lab's users, on its control port. They need the administrator's token, and work while the lab's API
// server is down.
var (
	// StatusRoute describes the lab.
	StatusRoute = control.Route[Nothing, LabStatus]{Method: http.MethodGet, Path: "/v1/status"}
	// SpeedRoute sets how fast the lab's clock runs.
	SpeedRoute = control.Route[SpeedRequest, Nothing]{Method: http.MethodPut, Path: "/v1/speed"}
	// WarpRoute runs the lab's clock ahead, and reports what happened meanwhile.
	WarpRoute = control.Route[WarpRequest, Warp]{Method: http.MethodPost, Path: "/v1/warp"}
	// PowerRoute switches a node's machine on or off.
	PowerRoute = control.Route[PowerRequest, Nothing]{Method: http.MethodPut, Path: "/v1/power"}
)

// ShellPath is where a lab's control port serves a shell on a node. A POST there is upgraded to the streams of
// Kubernetes' exec, and so is no control.Route. Besides the parameters of exec it takes these two.
const (
	ShellPath        = "/v1/shell"
	ShellNodeParam   = "node"
	ShellScriptParam = "script"
)

// The calls of a twin to its parent, on the callback socket.
var (
	// LookUpImageRoute asks an image's registry, through Options.LookUp.
	LookUpImageRoute = control.Route[registry.Query, registry.Image]{Method: http.MethodPost, Path: "/v1/images"}
	// RunProgramRoute runs Options.Program, and answers when that has ended.
	RunProgramRoute = control.Route[Nothing, ProgramExit]{Method: http.MethodPost, Path: "/v1/program"}
	// StopProgramRoute has the program killed, and does not wait for its end.
	StopProgramRoute = control.Route[Nothing, Nothing]{Method: http.MethodDelete, Path: "/v1/program"}
	// MaskValuesRoute answers once the values are masked in the program's output. They are bytes, since JSON would
	// alter a string that is not UTF-8.
	MaskValuesRoute = control.Route[[][]byte, Nothing]{Method: http.MethodPost, Path: "/v1/program/masks"}
)

// The calls of a twin about the real programs of operators, on the callback socket. Each is a method of runner.Runner.
var (
	StartOperatorRoute = control.Route[runner.Spec, runner.StartResult]{Method: http.MethodPost, Path: "/v1/operators"}
	StopOperatorRoute  = control.Route[runner.StopRequest, Nothing]{Method: http.MethodDelete, Path: "/v1/operators"}
	PollOperatorsRoute = control.Route[time.Duration, runner.News]{Method: http.MethodPost, Path: "/v1/operators/news"}
	CallOperatorRoute  = control.Route[runner.Call, runner.Answer]{Method: http.MethodPost, Path: "/v1/operators/calls"}
	SetNetworkRoute    = control.Route[runner.Network, Nothing]{Method: http.MethodPut, Path: "/v1/operators/network"}
	UpdateVolumesRoute = control.Route[runner.VolumeUpdate, Nothing]{
		Method: http.MethodPut, Path: "/v1/operators/volumes",
	}
)
