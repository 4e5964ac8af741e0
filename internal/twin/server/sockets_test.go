package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

// reachOut tries to reach sockets that it has opened itself, and that would accept each attempt.
var reachOut = define("reach out", func(_ context.Context, _ *cluster, log logFunc) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, err = http.Get("http://" + listener.Addr().String())
	log("the default client is refused: %t", errors.Is(err, syscall.ECONNREFUSED))
	if runtime.GOOS != "linux" {
		return nil
	}
	_, err = net.Dial("tcp", listener.Addr().String())
	log("connecting is forbidden: %t", errors.Is(err, syscall.EPERM))
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, err = packets.WriteTo([]byte("x"), packets.LocalAddr())
	log("sending is forbidden: %t", errors.Is(err, syscall.EPERM))
	return nil
})

func TestATwinCannotConnect(t *testing.T) {
	t.Parallel()
	want := []string{"the default client is refused: true"}
	if runtime.GOOS == "linux" {
		want = append(want, "connecting is forbidden: true", "sending is forbidden: true")
	}
	if got := runScenario(t, reachOut, twin.Config{}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

var componentStatuses = define("component statuses", func(ctx context.Context, c *cluster, log logFunc) error {
	// The scheduler has had a static pod, which has ended.
	stopped, stop := context.WithCancel(ctx)
	stop()
	c.plane.RunComponent(stopped, kube.Scheduler, nil)
	time.Sleep(time.Second)
	list, err := c.client.CoreV1().ComponentStatuses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, status := range list.Items {
		log("%s %s: %s", status.Name, status.Conditions[0].Status, status.Conditions[0].Message)
	}
	return nil
})

func TestComponentStatusesAreTheTwinsOwn(t *testing.T) {
	t.Parallel()
	got := slices.Sorted(slices.Values(runScenario(t, componentStatuses, twin.Config{})))
	want := []string{
		"controller-manager True: ok",
		"etcd-0 True: ok",
		`scheduler False: Get "https://127.0.0.1:10259/healthz": dial tcp 127.0.0.1:10259: connect: connection refused`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
