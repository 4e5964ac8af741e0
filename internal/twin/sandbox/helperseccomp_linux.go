package sandbox

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The offsets in the kernel's struct seccomp_data. That of the argument is of its low half.
const (
	syscallOffset       = 0
	architectureOffset  = 4
	firstArgumentOffset = 16
)

// missingSyscalls fail as if the kernel did not have them, so that programs fall back to other means.
var missingSyscalls = []uint32{
	// The user's keyrings and the kernel's log are not in any namespace.
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
	// A filter cannot see what these are asked to do.
	unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP,
	// These open up much of the kernel.
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	// These hold memory that belongs to no process, and that no limit would count.
	unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET,
}

// socketFamilies are kept in by a network namespace. Others, such as AF_VSOCK, may not be.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// seccompFile returns the containers' filter, as bwrap reads it.
func seccompFile() (*os.File, error) {
	architecture, err := arch.GetInfo("")
	if err != nil || (runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64") {
		return nil, fmt.Errorf("the sandbox has no seccomp filter for %s", runtime.GOARCH)
	}
	instructions, err := bpf.Assemble(seccompFilter(uint32(architecture.ID)))
	if err != nil {
		return nil, err
	}
	program, err := binary.Append(nil, binary.NativeEndian, instructions)
	if err != nil {
		return nil, err
	}
	return memoryFile(program)
}

// seccompFilter is written out because a seccomp.Policy gives its default action to the calls of other architectures,
// and a 64-bit program can make 32-bit calls.
func seccompFilter(architecture uint32) []bpf.Instruction {
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	loadFirstArgument := bpf.LoadAbsolute{Off: firstArgumentOffset, Size: 4}

	filter := []bpf.Instruction{bpf.LoadAbsolute{Off: architectureOffset, Size: 4}}
	filter = append(filter, when(bpf.JumpNotEqual, architecture, fail(unix.ENOSYS))...)
	filter = append(filter, bpf.LoadAbsolute{Off: syscallOffset, Size: 4})
	filter = append(filter, when(bpf.JumpGreaterOrEqual, uint32(arch.X32.SeccompMask), fail(unix.ENOSYS))...)
	for _, number := range missingSyscalls {
		filter = append(filter, when(bpf.JumpEqual, number, fail(unix.ENOSYS))...)
	}

	// With no capability, a user namespace is the only kind that a program could make.
	checkFlags := []bpf.Instruction{loadFirstArgument}
	checkFlags = append(checkFlags, when(bpf.JumpBitsSet, unix.CLONE_NEWUSER, fail(unix.EPERM))...)
	checkFlags = append(checkFlags, allow)
	filter = append(filter, when(bpf.JumpEqual, unix.SYS_CLONE, checkFlags...)...)
	filter = append(filter, when(bpf.JumpEqual, unix.SYS_UNSHARE, checkFlags...)...)

	checkFamily := []bpf.Instruction{loadFirstArgument}
	for _, family := range socketFamilies {
		checkFamily = append(checkFamily, when(bpf.JumpEqual, family, allow)...)
	}
	checkFamily = append(checkFamily, fail(unix.EAFNOSUPPORT))
	filter = append(filter, when(bpf.JumpEqual, unix.SYS_SOCKET, checkFamily...)...)
	filter = append(filter, when(bpf.JumpEqual, unix.SYS_SOCKETPAIR, checkFamily...)...)
	return append(filter, allow)
}

// when runs some instructions only if the value that was last loaded passes a test.
func when(test bpf.JumpTest, value uint32, then ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
}
