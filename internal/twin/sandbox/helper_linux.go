package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// channelDescriptor is the helper's end of its socket to the parent.
const channelDescriptor = 3

// helper is the state of a pod's helper process.
type helper struct {
	setUpRequest
	network *network
	// emptyDirs has the directory of each emptyDir, by name.
	emptyDirs map[string]string
}

// HelperMain serves the parent until that closes its socket or dies, and returns the exit status.
func HelperMain() int {
	parent, err := newChannel(os.NewFile(channelDescriptor, "parent"))
	if err != nil || os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, helperArgument, "is for kubedry's own use")
		return 2
	}
	var h helper
	for {
		var r request
		received, err := parent.receive(&r)
		if err != nil {
			return 0
		}
		answer, files, err := h.handle(r, received)
		if err != nil {
			answer.Error = err.Error()
		}
		if err := parent.send(answer, files...); err != nil {
			return 0
		}
		closeFiles(files...)
	}
}

// handle takes over the files that came with the request, and returns those that go with the reply.
func (h *helper) handle(r request, received []*os.File) (reply, []*os.File, error) {
	switch {
	case r.SetUp != nil:
		refusals, err := h.setUp(*r.SetUp)
		if err != nil {
			return reply{}, nil, err
		}
		return reply{IPs: h.network.ips}, []*os.File{refusals}, nil
	case r.Socket != nil:
		socket, err := h.network.socket(*r.Socket)
		if err != nil {
			return reply{}, nil, err
		}
		return reply{}, []*os.File{socket}, nil
	case r.Start != nil && len(received) == 2:
		return reply{}, h.start(r.Start, received[0], received[1]), nil
	default:
		closeFiles(received...)
		return reply{}, nil, errors.New("the sandbox's helper got an incomplete request")
	}
}

// setUp makes what the pod's containers share, and returns a socket that gets the gateway's refusals.
func (h *helper) setUp(r setUpRequest) (*os.File, error) {
	h.setUpRequest = r
	if hasNUL(r.Pod.Hostname) {
		return nil, errors.New("the hostname has a NUL byte")
	}
	// No container may get a descriptor that kubedry itself has inherited.
	if err := unix.CloseRange(channelDescriptor, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("a sandbox needs %s: close_range: %w", requirements, err)
	}
	if err := mountOwnProc(); err != nil {
		return nil, namespaceError(err)
	}
	if err := volunteerForOOMKill(); err != nil {
		return nil, err
	}
	if err := h.setUpFiles(); err != nil {
		return nil, fmt.Errorf("making the pod's files: %w", err)
	}
	var err error
	if h.network, err = newNetwork(r.Pod.IPs); err != nil {
		return nil, fmt.Errorf("making the pod's network: %w", err)
	}
	return h.network.watchRefusals()
}
