package host_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/runtimetest"
)

// install adds a service that fails for as long as the file /NAME.broken exists. It returns the number of its starts.
func install(t *testing.T, m *host.Machine, name string) *atomic.Int32 {
	var starts atomic.Int32
	err := m.Install(host.SystemdService{Name: name, Description: "A test", Start: func(context.Context) error {
		if m.System.FileExists("/" + name + ".broken") {
			return errors.New("bad configuration")
		}
		starts.Add(1)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return &starts
}

func wantOutput(t *testing.T, m *host.Machine, script, want string) {
	t.Helper()
	if got := runtimetest.Run(t, m, script); got != want {
		t.Errorf("%s\ngot:\n%s\nwant:\n%s", script, got, want)
	}
}

func TestSystemctl(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		starts := install(t, m, "web")
		wantOutput(t, m, "systemctl start web; systemctl is-active web.service", "active\n")
		wantOutput(t, m, "systemctl stop web; systemctl is-active web", "inactive\nstatus 3\n")
		wantOutput(t, m, "systemctl start web; systemctl restart web; systemctl status web | head -3",
			"web.service - A test\n"+
				"     Loaded: loaded (/usr/lib/systemd/system/web.service; enabled)\n"+
				"     Active: active (running) since Sat 2000-01-01 00:00:00 UTC; 0s ago\n")
		wantOutput(t, m, "systemctl disable --now web; systemctl is-active web; systemctl is-enabled web",
			"inactive\ndisabled\nstatus 1\n")
		wantOutput(t, m, "systemctl start db", "Failed to start db.service: Unit db.service not found.\nstatus 5\n")
		if got := starts.Load(); got != 3 {
			t.Errorf("the service started %d times, want 3: to start one that is running does nothing", got)
		}
	})
}

func TestAServiceThatFailsIsRetried(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		install(t, m, "web")
		wantOutput(t, m, "touch /web.broken; systemctl restart web; systemctl --failed",
			"UNIT         ACTIVE      DESCRIPTION\nweb.service  activating  A test\n")
		wantOutput(t, m, "sleep 25; journalctl -u web -g 'bad configuration' | wc -l", "3\n")
		wantOutput(t, m, "rm /web.broken; sleep 10; systemctl is-active web", "active\n")
	})
}

func TestJournalctlSelectsLines(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		m.Logf("web", "first")
		time.Sleep(time.Hour)
		m.Logf("db", "second")
		m.Logf("web", "third")
		for options, want := range map[string]string{
			"":                      "first second third\n",
			"-u web.service":        "first third\n",
			"-n 1":                  "third\n",
			"-r":                    "third second first\n",
			"--since '10 min ago'":  "second third\n",
			"-u web -g 'f|d' -n 10": "first third\n",
		} {
			wantOutput(t, m, "journalctl "+options+" | awk '{ print $NF }' | xargs", want)
		}
	})
}

func TestRebootKeepsOnlyWhatIsOnDisk(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		install(t, m, "web")
		install(t, m, "db")
		wantOutput(t, m, `touch /root/kept /tmp/lost; systemctl disable db
			sysctl -qw vm.swappiness=1; echo kernel.panic=7 >/etc/sysctl.conf`, "")
		before := m.Boot()
		m.Reboot()
		if before.Context.Err() == nil || m.Boot().ID == before.ID {
			t.Error("the first boot has not ended")
		}
		wantOutput(t, m, "find /root /tmp -type f", "/root/kept\n")
		wantOutput(t, m, "sysctl -n vm.swappiness kernel.panic net.ipv4.ip_forward", "60\n7\n1\n")
		wantOutput(t, m, "systemctl is-active web db", "active\ninactive\nstatus 3\n")
	})
}

func TestAMachineThatIsOffStaysDown(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		starts := install(t, m, "web")
		m.Power(false)
		time.Sleep(time.Hour)
		if !m.IsOff() || m.Boot().Context.Err() == nil {
			t.Error("the machine is up while it is switched off")
		}
		m.Power(true)
		m.Power(true)
		time.Sleep(2 * time.Minute)
		if m.Boot().Context.Err() != nil || starts.Load() != 2 {
			t.Errorf("the boot has the error %v, and the service started %d times",
				m.Boot().Context.Err(), starts.Load())
		}
	})
}

func TestCrictl(t *testing.T) {
	runtimetest.OnMachine(t, func(t *testing.T, m *host.Machine) {
		install(t, m, host.RuntimeUnit)
		log := &host.Log{}
		fmt.Fprint(log, "one\ntwo\n")
		killed := false
		m.Containers = func() []host.Container {
			return []host.Container{
				{ID: "aaa", Name: "init", Created: time.Now().Add(-time.Hour)},
				{ID: "bbb", Name: "app", Created: time.Now(), Running: true, Log: log, Kill: func() { killed = true }},
			}
		}
		wantOutput(t, m, "crictl ps -q", "bbb\n")
		wantOutput(t, m, "crictl ps -aq", "bbb\naaa\n")
		wantOutput(t, m, "crictl ps -aq --name ini", "aaa\n")
		wantOutput(t, m, "crictl logs --tail 1 b", "two\n")
		wantOutput(t, m, "crictl stop bb; crictl stop c", "bb\ncrictl: container \"c\" not found\nstatus 1\n")
		if !killed {
			t.Error("crictl stop did not kill the container")
		}
		wantOutput(t, m, "systemctl stop containerd; crictl ps 2>&1 | grep -o containerd.sock", "containerd.sock\n")
	})
}
