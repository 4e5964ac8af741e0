// Package kubelet simulates the kubelets of a twin. Through the API, each one shows what a v1.37 kubelet on Linux with
// containerd would show: the same statuses, events and timings. It runs no image itself.
//
// A Fleet holds all the kubelets. Fleet.Register starts one on a new node. Fleet.Adopt starts one for a node of a
// copied cluster, and carries on from the statuses of the node and its pods.
//
// # The path of a pod
//
//  1. The fleet's informer hands the pod to the kubelet of its node, which gives it a worker (kubelet.go).
//  2. The kubelet admits or rejects the pod (admission.go).
//  3. The worker's goroutine syncs the pod whenever something happens or is due (worker.go, sync.go). A sync writes
//     the status (podstatus.go), mounts the volumes (volumes.go) and creates the sandbox (sandbox.go). Then it pulls
//     each image (images.go), checks each container's configuration (containerconfig.go) and starts the container.
//  4. A container whose command is a script runs it in a simulated shell (script.go). For any other container,
//     package behaviour predicts when it is ready and when it exits, and a stand-in answers on its ports (standin.go).
//     In a lab, the profile of a well-known image adds its files and programs to the shell (imageprofile.go).
//     An operator that the user has chosen has its real program run instead (operator.go).
//  5. Probes decide whether the container is ready or must be restarted (probes.go).
//  6. When the pod is deleted, evicted or complete, the worker stops its containers and writes its final status. It
//     then removes a deleted pod from the API (termination.go).
//
// Beside its pods, a kubelet renews its Lease (lease.go), reports its Node's status (nodestatus.go), runs static pods
// (staticpods.go), and serves logs, exec, attach and port-forward (server.go). It is a systemd service of its node, so
// a script on the node can stop it or change its configuration (process.go).
//
// # Terms
//
//   - A run is one execution of a container, from a start to an exit. Each restart makes a new run.
//   - A console is the part of a run that other goroutines may use: its log, its input and its shell.
//   - The source is the real cluster that was copied.
//
// # What it may touch
//
// The package reads the twin's informers, and writes to the twin's API server as each node's own user. All its files,
// processes and connections are the simulated ones of the packages runtime and network. It touches nothing on the real
// host.
//
// It calls upstream's kubelet packages where they leave the host alone too. Where it has to mirror upstream's code,
// a comment names the file, and internal/upgradecheck tells when that code has changed.
//
// No lock may be held across a sleep or an API call, because a goroutine that waits for a lock stops the virtual clock.
package kubelet
