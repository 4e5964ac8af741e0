package bridge

// worker is a goroutine outside the twin's clock that runs one function. A goroutine that is started on the clock
// stays on it, as does a channel that is made there, so both are made outside ahead of time.
type worker struct {
	work chan func()
	done chan struct{}
}

// supplyWorkers keeps one worker ready, for as long as the process lives.
func (b *Bridge) supplyWorkers() {
	for {
		w := worker{work: make(chan func(), 1), done: make(chan struct{})}
		b.workers <- w
		go func() {
			defer close(w.done)
			work := <-w.work
			work()
		}()
	}
}

// Go runs work outside the twin's clock, and does not wait for it. work must not use a channel, a context or a timer
// that was made on the clock.
func (b *Bridge) Go(work func()) {
	w := <-b.workers
	w.work <- work
}

// CallOut is Go, but waits for work to return. The twin's clock stands still meanwhile, so work takes no cluster time.
//
// Clients are served all the while, so work may wait for a process that reads the twin's API, as a webhook does.
// Only a request that itself needs cluster time to pass has to wait until work has returned.
func (b *Bridge) CallOut(work func()) {
	w := <-b.workers
	w.work <- work
	for {
		select {
		case <-w.done:
			return
		case <-b.arrived: // the pump may be asleep, and then cannot wake until the clock moves
			b.Deliver()
		}
	}
}
