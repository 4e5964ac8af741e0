package busybox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

const wgetOptions = "q|quiet O|output-document= T|timeout= t|tries= S|server-response spider no-check-certificate " +
	"header= post-data= U|user-agent="

const curlOptions = "s|silent S|show-error f|fail k|insecure L|location i|include I|head v|verbose 4 o|output= " +
	"m|max-time= connect-timeout= w|write-out= X|request= H|header= d|data|data-raw|data-binary= cacert= resolve="

var networkPrograms = map[string]Program{
	"wget":     {wgetOptions, wget},
	"curl":     {curlOptions, curl},
	"nc":       {"z v n l k 4 w= p= q=", netcat},
	"ping":     {"q n 4 c= W= w= i=", ping},
	"nslookup": {"", nslookup},
	"httpd":    {"f v p= h=", httpd},
	"ip":       {"", showAddresses},
}

const (
	// dnsTimeout is how long a resolver waits for servers that do not answer.
	dnsTimeout = 5 * time.Second
	// connectTimeout is how long the kernel tries to connect.
	connectTimeout = 127 * time.Second
	// roundTrip is what any exchange takes. Without it a loop of requests would count as one that never waits.
	roundTrip = 5 * time.Millisecond
)

// errBadAddress means that a name cannot be resolved.
var errBadAddress = errors.New("bad address")

func (c *Call) client() network.Client {
	return network.Client{Stack: c.toolbox.Stack, OnGuess: c.NoteGuess}
}

func (c *Call) resolvConf() network.ResolvConf {
	text, _ := c.Files.ReadFile("/etc/resolv.conf") // without it no server is asked
	return network.ParseResolvConf(text)
}

// resolve returns the address of a host. A failure takes as long as it would for a real resolver.
func (c *Call) resolve(host string) (netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip, nil
	}
	hosts, _ := c.Files.ReadFile("/etc/hosts") // without it no name is listed
	answer := c.client().Resolve(host, hosts, c.resolvConf)
	if len(answer.Addresses) > 0 {
		return answer.Addresses[0], nil
	}
	wait := roundTrip
	if answer.Code == network.NoResponse {
		wait = dnsTimeout
	}
	return netip.Addr{}, c.failAfter(wait, errBadAddress)
}

// failAfter sleeps and then returns err. If the process is killed meanwhile, it returns the error for that instead.
func (c *Call) failAfter(wait time.Duration, err error) error {
	if killed := c.Sleep(wait); killed != nil {
		return killed
	}
	return err
}

// connection is a connection that a program has made. Its standIn is set if the server's replies are made up.
type connection struct {
	net.Conn
	to      netip.Addr
	standIn bool
	// verify is nil if the server's certificate is taken to be valid.
	verify func(host string) error
}

// dial connects to a host. It fails with errBadAddress, ECONNREFUSED or ETIMEDOUT, after the time that each would
// take. A timeout of 0 means the kernel's. The connection is closed when the process ends.
func (c *Call) dial(host, port string, timeout time.Duration) (conn connection, err error) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return conn, fmt.Errorf("bad port '%s'", port)
	}
	conn.to, err = c.resolve(host)
	if err != nil {
		return conn, err
	}
	server, err := c.client().Route(conn.to, network.TCP(int32(number)))
	if errors.Is(err, network.ErrDropped) {
		return conn, c.failAfter(min(cmp.Or(timeout, connectTimeout), connectTimeout), syscall.ETIMEDOUT)
	}
	if err != nil {
		return conn, c.failAfter(roundTrip, err)
	}
	if err := c.Sleep(roundTrip); err != nil {
		return conn, err
	}
	conn.Conn = server.Connect(c.toolbox.Stack.IPs[0])
	conn.standIn, conn.verify = server.StandIn, server.VerifyCertificate
	context.AfterFunc(c.Context(), func() { _ = conn.Close() })
	return conn, nil
}

// listen makes serve take the connections to a port, for as long as p lives. The port may have a host before it.
func (c *Call) listen(p *shell.Process, port string, serve func(net.Conn)) error {
	number, err := strconv.ParseUint(port[strings.LastIndex(port, ":")+1:], 10, 16)
	if err != nil {
		return c.UnsupportedUsage()
	}
	at := network.TCP(int32(number))
	if other, taken := c.toolbox.Stack.Listener(at); taken && !other.StandIn {
		return fmt.Errorf("bind: %w", syscall.EADDRINUSE)
	}
	accepts := func(port network.Port) bool { return port == at }
	c.toolbox.Stack.Listen(p.Context(), network.Server{Accepts: accepts, Serve: serve})
	return nil
}

func netcat(c *Call) error {
	timeout, err := c.duration("w", 0)
	if err != nil {
		return err
	}
	if c.Has("l") {
		return netcatListen(c)
	}
	if len(c.Operands) != 2 {
		return c.UnsupportedUsage()
	}
	host, port := c.Operands[0], c.Operands[1]
	conn, err := c.dial(host, port, timeout)
	switch {
	case errors.Is(err, errBadAddress):
		return fmt.Errorf("%w '%s'", err, host)
	case err != nil && c.Has("z") && !c.Has("v"):
		return shell.ExitStatus(1)
	case err != nil:
		return fmt.Errorf("%s (%s:%s): %w", host, conn.to, port, err)
	case c.Has("v"):
		fmt.Fprintf(c.Stderr, "%s (%s:%s) open\n", host, conn.to, port)
	}
	if c.Has("z") {
		return nil
	}
	if conn.standIn {
		c.NoteGuess(network.ApplicationReply)
	}
	if timeout > 0 {
		_ = conn.SetReadDeadline(time.Now().Add(timeout))
	}
	return c.relay(conn.Conn)
}

// relay copies between the process's streams and a connection, until the other end stops sending.
func (c *Call) relay(conn net.Conn) error {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(conn, c.Stdin)
		memnet.CloseWrite(conn)
	}()
	_, _ = io.Copy(c.Stdout, conn) // however it ends, nc has succeeded
	select {
	case <-sent:
	case <-time.After(roundTrip):
	}
	return conn.Close()
}

func netcatListen(c *Call) error {
	port := c.Value("p")
	if len(c.Operands) > 0 {
		port = c.Operands[len(c.Operands)-1]
	}
	accepted := make(chan net.Conn)
	serve := func(conn net.Conn) {
		select {
		case accepted <- conn:
		case <-c.Context().Done():
		}
		context.AfterFunc(c.Context(), func() { _ = conn.Close() })
	}
	if err := c.listen(c.Process, port, serve); err != nil {
		return err
	}
	for {
		select {
		case conn := <-accepted:
			err := c.relay(conn)
			if !c.Has("k") {
				return err
			}
		case <-c.Context().Done():
			return nil
		}
	}
}

func ping(c *Call) error {
	count, badCount := c.Number("c", math.MaxInt)
	timeout, badTimeout := c.duration("W", 10*time.Second)
	deadline, badDeadline := c.duration("w", shell.Forever)
	if len(c.Operands) != 1 || errors.Join(badCount, badTimeout, badDeadline) != nil || count <= 0 {
		return c.UnsupportedUsage()
	}
	host := c.Operands[0]
	ip, err := c.resolve(host)
	if err != nil {
		return fmt.Errorf("%w '%s'", err, host)
	}
	c.Printf("PING %s (%s): 56 data bytes\n", host, ip)
	pause := c.Sleep
	if !c.Has("c") && !c.Has("w") {
		pause = c.SleepIdle
	}
	var sent, received int
	began := time.Now()
	for {
		if _, err := c.client().Route(ip, network.Port{}); err == nil {
			received++
			if !c.Has("q") {
				c.Printf("64 bytes from %s: seq=%d ttl=63 time=0.100 ms\n", ip, sent)
			}
		}
		sent++
		if sent == count {
			break
		}
		err := pause(time.Second)
		if err != nil || time.Since(began) >= deadline {
			break
		}
	}
	c.failed = received == 0
	if c.failed && !c.Has("w") {
		_ = c.Sleep(timeout) // if the process is killed it prints no more
	}
	c.Printf("\n--- %s ping statistics ---\n%d packets transmitted, %d packets received, %d%% packet loss\n",
		host, sent, received, 100*(sent-received)/sent)
	return c.Sleep(roundTrip)
}

// nslookup uses the search list for any name, as BIND's nslookup does. The real busybox skips it for a name with a dot.
func nslookup(c *Call) error {
	args := kube.Filter(c.Operands, func(arg string) bool {
		return !strings.EqualFold(arg, "-type=a") && !strings.HasPrefix(arg, "-timeout=")
	})
	if len(args) == 0 || len(args) > 2 || strings.HasPrefix(args[0], "-") || net.ParseIP(args[0]) != nil {
		return c.UnsupportedUsage()
	}
	conf := c.resolvConf()
	if len(args) == 2 {
		server, err := c.resolve(args[1])
		if err != nil {
			return fmt.Errorf("%w '%s'", err, args[1])
		}
		conf.Servers = []string{server.String()}
	}
	name, answer := c.client().Search(args[0], conf)
	c.failed = answer.Code != network.NoError
	if answer.Code == network.NoResponse {
		defer c.Printf(";; connection timed out; %s\n\n", answer.Code)
		return c.Sleep(dnsTimeout)
	}
	c.Printf("Server:\t\t%[1]s\nAddress:\t%[1]s:53\n\n", conf.Servers[0])
	if answer.Alias != "" {
		c.Printf("%s\tcanonical name = %s\n", name, answer.Alias)
	}
	for _, ip := range answer.Addresses {
		c.Printf("Name:\t%s\nAddress: %s\n", cmp.Or(answer.Alias, name), ip)
	}
	if c.failed {
		c.Printf("** server can't find %s: %s\n", args[0], answer.Code)
	}
	c.Println()
	return c.Sleep(roundTrip)
}

// showAddresses implements ip addr show, the only subcommand of ip that is simulated.
func showAddresses(c *Call) error {
	isAddr := len(c.Operands) > 0 && slices.Contains([]string{"a", "addr", "address"}, c.Operands[0])
	if !isAddr || len(c.Operands) > 1 && c.Operands[1] != "show" {
		return c.UnsupportedUsage()
	}
	c.Println("1: lo: <LOOPBACK,UP>\n    inet 127.0.0.1/8 scope host lo\n2: eth0: <BROADCAST,MULTICAST,UP>")
	for _, ip := range c.toolbox.Stack.IPs {
		family := "inet"
		if ip.Is6() {
			family = "inet6"
		}
		c.Printf("    %s %s/%d scope global eth0\n", family, ip, ip.BitLen())
	}
	return nil
}
