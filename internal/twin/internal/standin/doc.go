// Package standin does the work of what a cluster runs besides its control plane and its kubelets: webhooks,
// aggregated APIs such as metrics, CSI drivers, a load balancer, node autoscalers, and the parts of operators
// that others wait for. Each stand-in notes in the log of assumptions what it has done.
//
// To add a stand-in, describe it in package standins, implement StandIn, and add it to the list in Start.
// One that acts on objects needs only a controller for each kind: see loadbalancer.go for the smallest.
//
// All of this runs on the virtual clock, so no lock may be held across a sleep or a call to the API.
//
// A stand-in touches only what Env gives it: the twin's own API, its certificate authority and its simulated nodes.
// It opens no socket and no file. The package does not link the control plane, so its tests run on fake clients.
package standin
