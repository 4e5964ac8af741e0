package server

import (
	"context"
	"net/http"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/bridge"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

func (c *cluster) Open(ctx context.Context, side http.Handler) *bridge.Residence {
	c.outside.pulse.phase.Store(nil)
	c.fleet.ResetRejections()
	residence := c.outside.Reside(ctx, c.plane.Handler(), side, !c.config.RealTime, c.outside.pulse.show)
	c.residence.Store(residence)
	c.outside.send(twin.Call{Open: true})
	return residence
}

// unwatched reports whether nobody will see a lease before its next renewal but one.
func (c *cluster) unwatched() bool {
	residence := c.residence.Load()
	return !c.config.Lab || residence != nil && residence.Warping() > 2*kubelet.LeasePeriod
}

func (c *cluster) Serving() bool { return c.plane.Serving() }

// followAPI has a lab's port closed while its API server's static pod is down.
func (c *cluster) followAPI() {
	if c.config.Lab {
		c.outside.Shut(!c.Serving())
	}
}

func (c *cluster) Login(w http.ResponseWriter, r *http.Request, node, script string) {
	c.fleet.Login(w, r, node, script)
}
