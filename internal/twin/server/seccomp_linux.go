package server

import (
	"runtime"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"
)

// forbidConnections has the kernel refuse every system call that reaches out to an address, in all of this
// process's threads and for good. Listening, accepting and writing to a connected socket still work.
func forbidConnections() error {
	runtime.LockOSThread() // the filter must be loaded by the thread that gave up new privileges
	defer runtime.UnlockOSThread()
	forbidden := []string{"connect", "sendto", "sendmsg", "sendmmsg", "io_uring_setup"}
	return seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		// Without the second flag, older kernels slow a filtered process down against speculation attacks.
		Flag: seccomp.FilterFlagTSync | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionAllow,
			Syscalls:      []seccomp.SyscallGroup{{Action: seccomp.ActionErrno, Names: forbidden}},
		},
	})
}
