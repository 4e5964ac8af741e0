package server

import (
	"encoding/json"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/bridge"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// lookUps is how many questions may be with the parent at once.
const lookUps = 8

// How often the twin looks at the wall clock. A lab spends most of its life idle, and each look costs.
const (
	guestTick = 5 * time.Millisecond
	labTick   = 25 * time.Millisecond
)

// outside is the wall-clock world as the twin reaches it: the parent process
// and the doorway. Its channels are made outside the twin's clock, so a wait on
// one holds that clock, and the answer takes no cluster time.
type outside struct {
	*bridge.Doorway // nil unless a program or a lab's users are expected
	token           string
	pulse           pulse
	send            func(twin.Call)
	// refuse ends the twin with an error that names a limit.
	refuse func(error)
	// memoryLimit is 0 while there is none.
	memoryLimit atomic.Uint64
	// lines has the indices of answers that are free. It is nil if no registry may be asked.
	lines   chan int
	answers [lookUps]chan registry.Image
	exit    atomic.Pointer[twin.ProgramExit]

	// hiding lets one call to hide be under way at a time. hidden has what the parent masks, and confirmed its replies.
	hiding    sync.Mutex
	hidden    sets.Set[string]
	confirmed chan struct{}
}

func newOutside[Job any](request twin.Request[Job], send func(twin.Call)) (o *outside, err error) {
	o = &outside{send: send, hidden: sets.New[string](), confirmed: make(chan struct{}, 1)}
	if request.Online {
		o.lines = make(chan int, lookUps)
		for i := range o.answers {
			o.answers[i] = make(chan registry.Image, 1)
			o.lines <- i
		}
	}
	if request.Entrance != nil {
		var sockets []*os.File
		for i := range request.Sockets {
			sockets = append(sockets, os.NewFile(uintptr(twin.EntranceFD+i), "entrance"))
		}
		tick := guestTick
		if request.Config.Lab {
			tick, o.token = labTick, request.Entrance.Token
		}
		o.Doorway, err = bridge.Open(sockets, *request.Entrance, tick)
	}
	return o, err
}

// listen takes the parent's replies until its end of the pipe is closed.
func (o *outside) listen(replies *json.Decoder) {
	for {
		var reply twin.Reply
		if replies.Decode(&reply) != nil {
			return
		}
		switch {
		case reply.Exit != nil:
			o.exit.Store(reply.Exit)
			o.Close()
		case reply.Hidden:
			o.confirmed <- struct{}{}
		default:
			o.answers[reply.Line] <- reply.Image
		}
	}
}

func (o *outside) lookUp(q registry.Query) registry.Image {
	o.pulse.held.Add(1)
	defer o.pulse.held.Add(-1)
	line := <-o.lines
	defer func() { o.lines <- line }()
	o.send(twin.Call{Line: line, Question: &q})
	return <-o.answers[line]
}

// hide returns once the parent masks the values. The clock stands still meanwhile, so the lock is never held across a sleep.
func (o *outside) hide(values []string) {
	o.pulse.held.Add(1)
	defer o.pulse.held.Add(-1)
	o.hiding.Lock()
	defer o.hiding.Unlock()
	var call twin.Call
	for _, value := range values {
		if !o.hidden.Has(value) {
			o.hidden.Insert(value)
			call.Hide = append(call.Hide, []byte(value))
		}
	}
	if call.Hide != nil {
		o.send(call)
		<-o.confirmed
	}
}

func (o *outside) Activity() twin.ProgramActivity { return twin.ProgramActivity(o.Visit()) }
func (o *outside) SetFastForward(on bool)         { o.Hurry(on) }
func (o *outside) Stop()                          { o.send(twin.Call{Stop: true}) }

func (o *outside) Exit() *twin.ProgramExit { return o.exit.Load() }
