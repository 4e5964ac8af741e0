// Package lab keeps twins running for people to use with kubectl.
//
// A lab is two processes that outlive the command that started them. Up leaves a daemon behind (kubedry __lab), which
// holds the lab's lock, looks images up, and is the parent of the twin (kubedry __twin). Later commands find the
// twin's control port in the lab's directory, and call the routes that package twin declares.
//
// daemon.go runs in the daemon, prepare.go in the twin, and the other files in the user's command.
//
// The package writes to a lab's directory below kubedry's home, and to the user's kubeconfig only in Merge and when
// it takes a Merge back. It connects only to a lab's own ports on loopback, and to image registries if Spec.Online is
// set. It never touches a real cluster, and does not link the control plane.
package lab
