// Package runtime groups the packages that simulate what is below a kubelet: a node's operating system, and the
// processes and files of its containers. It has no code of its own.
//
//   - vfs keeps files in memory, and limits how much memory they may take.
//   - shell runs processes as goroutines, and interprets shell scripts.
//   - busybox has the programs that scripts call, such as grep, sleep and wget.
//   - host is a node: its disk, sysctls, systemd services and journal.
//   - runtimetest helps the tests of these packages to run scripts.
//
// Their connections and DNS queries go through the sibling package network.
//
// They exist because no image is ever run, and because a real process or pipe would stop the twin's virtual clock.
// With them, a container whose command is a script behaves as the script says, and an operator can log in to a lab's
// node.
//
// # The runtime is fenced off
//
// Scripts come from users' manifests, so they are not trusted. Nothing here opens a real file or socket, starts a
// real process, or reads the real environment, and the memory and the work of a script are limited. The tests in
// host/isolation_test.go and shell/limits_test.go check both.
//
// The runtime is not meant to become a complete Linux. Add a program or an option only when a rehearsal or a drill
// cannot do without it. Everything else must say that it is not simulated, and never pretend to succeed:
//
//   - shell.Process.Unsupported is for a feature that is missing.
//   - shell.Process.NoteGuess is for an answer that is made up, such as the content of a file of the image.
//
// In a rehearsal either one abandons the script, and the kubelet then falls back on its assumptions about the
// container. See shell.Strictness.
package runtime
