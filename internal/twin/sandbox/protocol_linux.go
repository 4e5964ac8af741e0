package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// request is what the parent asks of the helper. One field is set. The helper answers each before it reads the next.
type request struct {
	// SetUp comes first. Its reply has a packet socket on the gateway.
	SetUp *setUpRequest
	// Socket is answered with a new socket.
	Socket *socketRequest
	// Start comes with two pipes: for the program's output, and for its Exit as JSON.
	// If the program runs, the reply has its pidfd and the container's /proc.
	Start *Container
}

type setUpRequest struct {
	Pod PodConfig
	// Bwrap is the path of that program.
	Bwrap string
}

type socketRequest struct {
	Family, Type int
	// InPod asks for a socket in the pod's network namespace, and not in the gateway's.
	InPod bool
}

type reply struct {
	Error string
	// IPs answers SetUp with the addresses that the pod got.
	IPs []netip.Addr
}

// maxFiles is the most files that go with one message.
const maxFiles = 2

// channel carries messages between the parent and the helper. A message is its length, with any files, and then JSON.
type channel struct{ *net.UnixConn }

// newChannel takes over one end of a socket pair.
func newChannel(file *os.File) (channel, error) {
	defer closeFiles(file)
	conn, err := net.FileConn(file)
	if err != nil {
		return channel{}, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return channel{}, unix.ENOTSOCK
	}
	return channel{unixConn}, nil
}

func (c channel) send(message any, files ...*os.File) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var descriptors []int
	for _, file := range files {
		descriptors = append(descriptors, int(file.Fd()))
	}
	length := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	if _, _, err := c.WriteMsgUnix(length, unix.UnixRights(descriptors...), nil); err != nil {
		return err
	}
	_, err = c.Write(body)
	return err
}

// receive reads the next message, and returns its files, which the caller must close.
func (c channel) receive(message any) ([]*os.File, error) {
	length, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsLength, _, _, err := c.ReadMsgUnix(length, rights)
	if err != nil {
		return nil, err
	}
	if n < len(length) {
		return nil, io.EOF
	}
	files, err := parseFiles(rights[:rightsLength])
	if err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(length))
	if _, err = io.ReadFull(c, body); err == nil {
		err = json.Unmarshal(body, message)
	}
	if err != nil {
		closeFiles(files...)
		return nil, err
	}
	return files, nil
}

func parseFiles(rights []byte) ([]*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(rights)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, descriptor := range descriptors {
		files = append(files, os.NewFile(uintptr(descriptor), "received"))
	}
	return files, err
}

func socketPair() (ours, theirs *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket"), nil
}

// closeFiles closes files that hold no unwritten data. Some may be nil, or closed already.
func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
