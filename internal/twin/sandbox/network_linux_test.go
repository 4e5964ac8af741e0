package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
)

func TestPodReachesItsListeners(t *testing.T) {
	for name, ips := range map[string]struct{ pod, service, other netip.Addr }{
		"IPv4": {podIPv4, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")},
		"IPv6": {podIPv6, netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")},
	} {
		t.Run(name, func(t *testing.T) {
			needSandbox(t)
			if _, err := os.Stat("/proc/sys/net/ipv6"); err != nil && ips.pod.Is6() {
				t.Skip("the kernel has no IPv6")
			}
			pod, err := NewPod(t.Context(), PodConfig{IPs: []netip.Addr{ips.pod}, Dir: t.TempDir()})
			must(t, err)
			defer pod.Close()
			api, dns := netip.AddrPortFrom(ips.service, 443), netip.AddrPortFrom(ips.service, 53)
			otherPort, otherIP := netip.AddrPortFrom(ips.service, 80), netip.AddrPortFrom(ips.other, 443)
			own, loopback := netip.AddrPortFrom(ips.pod, 81), netip.MustParseAddrPort("127.0.0.1:82")
			for _, address := range []netip.AddrPort{api, own, loopback} {
				listener, err := pod.Listen(address)
				must(t, err)
				go serve(listener, address.String())
			}
			packets, err := pod.ListenPacket(dns)
			must(t, err)
			go func() {
				if _, from, err := packets.ReadFrom(make([]byte, 100)); err == nil {
					_, _ = packets.WriteTo([]byte("dns\n"), from)
				}
			}()

			container := Container{Root: newImage(t, nil), UID: 1000}
			_, printed := start(t, pod, container, "serve :443 webhook", "sleep")
			printed.await(t, 1)
			expect(t, pod, container,
				step{"call tcp " + api.String(), api.String()},
				step{"call tcp " + own.String(), own.String()},
				step{"call tcp " + loopback.String(), loopback.String()},
				step{"call udp " + dns.String(), "dns"},
				step{"call tcp 127.0.0.1:443", "webhook"},
				step{"call tcp 127.0.0.1:444", "ECONNREFUSED"},
				step{"call tcp " + otherIP.String(), "ECONNREFUSED"},
				step{"call tcp " + otherPort.String(), "ECONNREFUSED"},
				step{"call tcp " + otherIP.String(), "ECONNREFUSED"},
				step{"call udp " + netip.AddrPortFrom(ips.other, 53).String(), "ECONNREFUSED"},
			)

			conn, err := pod.Dial(t.Context(), 443)
			must(t, err)
			if answer, err := exchange(conn); answer != "webhook" {
				t.Errorf("the pod answered %q, %v", answer, err)
			}
			if _, err := pod.Dial(t.Context(), 444); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("dialling a closed port: %v", err)
			}
			if got, want := pod.TakeUnanswered(), []netip.AddrPort{otherIP, otherPort}; !slices.Equal(got, want) {
				t.Errorf("unanswered: got %v, want %v", got, want)
			}
			if again := pod.TakeUnanswered(); len(again) > 0 {
				t.Errorf("%v were reported twice", again)
			}
		})
	}
}

func TestUnansweredIsBounded(t *testing.T) {
	pod := newPod(t)
	// These are more refusals than a socket can queue.
	steps := slices.Repeat([]step{{"call tcp 192.0.2.1:1", "ECONNREFUSED"}}, 1000)
	for port := range 2 * maxUnanswered {
		steps = append(steps, step{fmt.Sprintf("call tcp 192.0.2.1:%d", 1+port), "ECONNREFUSED"})
	}
	expect(t, pod, Container{Root: newImage(t, nil)}, steps...)
	pod.Close()
	if got := pod.TakeUnanswered(); len(got) != maxUnanswered {
		t.Errorf("got %d addresses, want %d", len(got), maxUnanswered)
	}
}

func TestHostAndOtherPodsAreOutOfReach(t *testing.T) {
	pod := newPod(t)
	var steps []step
	for _, socket := range []struct{ network, address, want string }{
		{"tcp", "127.0.0.1:0", "ECONNREFUSED"},
		{"unix", fmt.Sprint("@kubedry-sandbox-test-", os.Getpid()), "ECONNREFUSED"},
		{"unix", t.TempDir() + "/s", "ENOENT"},
	} {
		listener, err := net.Listen(socket.network, socket.address)
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go serve(listener, "the host")
		if answer, err := probes["call"](socket.network, listener.Addr().String()); answer != "the host" {
			t.Fatalf("the host cannot reach its own listener: %v", err)
		}
		steps = append(steps, step{fmt.Sprint("call ", socket.network, " ", listener.Addr()), socket.want})
	}
	listener, err := newPod(t).Listen(netip.MustParseAddrPort("192.0.2.1:443"))
	must(t, err)
	go serve(listener, "for another pod")
	steps = append(steps, step{"call tcp 192.0.2.1:443", "ECONNREFUSED"})
	expect(t, pod, Container{Root: newImage(t, nil)}, steps...)
}

func TestListenAgainAtAnAddress(t *testing.T) {
	pod, container := newPod(t), Container{Root: newImage(t, nil)}
	for _, answer := range []string{"first", "second"} {
		listener, err := pod.Listen(netip.MustParseAddrPort("192.0.2.1:443"))
		must(t, err)
		go serve(listener, answer)
		expect(t, pod, container, step{"call tcp 192.0.2.1:443", answer})
		must(t, listener.Close())
	}
}
