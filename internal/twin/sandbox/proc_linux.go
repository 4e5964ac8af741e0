package sandbox

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// procDir is the descriptor of a container's /proc. It is read many times a second, so with few system calls.
// What belongs to a process that has just ended reads as empty.
type procDir int

func (p procDir) processes() []string { return p.numberedEntries(".") }

// threads returns the directories of a process's threads. The main thread's is the first.
func (p procDir) threads(process string) []string {
	threads := p.numberedEntries(process + "/task")
	for i, id := range threads {
		threads[i] = process + "/task/" + id
	}
	return threads
}

func (p procDir) numberedEntries(dir string) []string {
	fd, err := unix.Openat(int(p), dir, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd) //nolint:errcheck // it was only read
	var names []string
	var buffer [4096]byte
	for {
		n, err := unix.ReadDirent(fd, buffer[:])
		if err != nil || n == 0 {
			return slices.DeleteFunc(names, func(name string) bool { return name[0] < '0' || name[0] > '9' })
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// read returns the beginning of a file.
func (p procDir) read(path string) string {
	fd, err := unix.Openat(int(p), path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd) //nolint:errcheck // it was only read
	var buffer [16 << 10]byte
	n, _ := unix.Read(fd, buffer[:])
	return string(buffer[:max(n, 0)])
}

// threadStat is part of a thread's stat file. Its times are in clock ticks.
type threadStat struct {
	state string
	// ticks is the thread's own CPU time, and childTicks that of its process's children that have ended.
	ticks, childTicks int64
}

// stat counts the fields from the end of the thread's name, which may have any characters (proc_pid_stat(5)).
func (p procDir) stat(thread string) threadStat {
	const state, utime, stime, cutime, cstime = 0, 11, 12, 13, 14
	text := p.read(thread + "/stat")
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= cstime {
		return threadStat{}
	}
	return threadStat{
		state:      fields[state],
		ticks:      firstNumber(fields[utime]) + firstNumber(fields[stime]),
		childTicks: firstNumber(fields[cutime]) + firstNumber(fields[cstime]),
	}
}

// usage returns the threads of the process that dir is or belongs to, and its memory that the kernel cannot just drop.
func (p procDir) usage(dir string) (threads int, memoryBytes int64) {
	for line := range strings.Lines(p.read(dir + "/status")) {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "Threads":
			threads = int(firstNumber(value))
		case "RssAnon", "RssShmem", "VmSwap", "VmPTE":
			memoryBytes += firstNumber(value) << 10
		}
	}
	return threads, memoryBytes
}

// firstNumber returns the first word of text as a number, or else zero.
func firstNumber(text string) int64 {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	number, _ := strconv.ParseInt(word, 10, 64)
	return number
}
