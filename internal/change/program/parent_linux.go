package program

import "syscall"

// endWithParent has the kernel kill a process when the thread that started it ends, however that comes about.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
