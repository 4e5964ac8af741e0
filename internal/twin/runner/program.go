package runner

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

// These bound what a program can make its runner hold between two polls. The rest is dropped.
const (
	maxUnreadOutput = 1 << 20
	maxUnanswered   = 16
)

// program is one run of an operator in one pod.
type program struct {
	spec Spec
	// dir has its volumes, and whatever else its place needs.
	dir   string
	place place
	// isStale is set if the registry of its image did not answer.
	isStale bool
	// ended is closed by the first call of end.
	ended chan struct{}

	mu sync.Mutex
	// started is when its process last started.
	started time.Time
	// news has what has not been reported yet.
	news ProgramNews
}

// place is where a program runs: in a sandbox, or on this machine as it is.
type place interface {
	// dial connects to a port of the program.
	dial(ctx context.Context, port uint16) (net.Conn, error)
	// setNetwork must not call the Runner.
	setNetwork(Network)
	// takeUnanswered returns the addresses that the program has tried in vain since the last call.
	takeUnanswered() []string
	cpuUse() cpuUse
	// terminate sends SIGTERM, and does not wait.
	terminate()
	// close returns when the program is gone.
	close()
}

// cpuUse is how much a program has computed so far, and whether it does at this moment.
type cpuUse struct {
	time    time.Duration
	running bool
	// unknown is set where the system does not tell.
	unknown bool
}

// Write takes the program's output.
func (p *program) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	output := append(p.news.Output, data...) //nolint:gocritic // its end is assigned in the next line
	p.news.Output = output[max(0, len(output)-maxUnreadOutput):]
	return len(data), nil
}

func (p *program) markStarted() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.started = time.Now()
}

// isStarting reports whether the program may yet come to answer a call that it has failed.
func (p *program) isStarting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.started) < p.spec.Patience
}

// end records how the program has ended. The first call stands.
func (p *program) end(exit Exit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.ended:
	default:
		p.news.Exit = &exit
		close(p.ended)
	}
}

// noteUnanswered records a name or an address that the program has tried in vain.
func (p *program) noteUnanswered(destinations ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, destination := range destinations {
		if len(p.news.Unanswered) < maxUnanswered && !slices.Contains(p.news.Unanswered, destination) {
			p.news.Unanswered = append(p.news.Unanswered, destination)
		}
	}
}

func (p *program) takeUnanswered() []string {
	p.noteUnanswered(p.place.takeUnanswered()...)
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.news.Unanswered
	p.news.Unanswered = nil
	return taken
}

func (p *program) takeNews() ProgramNews {
	p.mu.Lock()
	news := p.news
	p.news = ProgramNews{Unanswered: news.Unanswered}
	p.mu.Unlock()
	// These come last, so that an exit is never reported before the connection that has caused it.
	news.ID, news.Unanswered = p.spec.ID, p.takeUnanswered()
	return news
}
