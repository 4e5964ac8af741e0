package busybox

import (
	"net/url"
	"strings"
	"time"
)

// certificateError is why a client does not accept a server's certificate.
type certificateError struct{ error }

// dialURL connects to the server of a URL, or to the address that curl's --resolve gives for it. For HTTPS it checks
// the server's certificate, unless an option says not to.
func (c *Call) dialURL(u *url.URL, timeout time.Duration) (connection, error) {
	host := u.Hostname()
	for _, entry := range c.options["resolve"] {
		if address, isForURL := strings.CutPrefix(entry, u.Hostname()+":"+portOf(u)+":"); isForURL {
			host = strings.Trim(address, "[]")
		}
	}
	conn, err := c.dial(host, portOf(u), timeout)
	if err != nil || u.Scheme != "https" || conn.verify == nil || c.Has("k") || c.Has("no-check-certificate") {
		return conn, err
	}
	if err := conn.verify(u.Hostname()); err != nil {
		_ = conn.Close()
		return conn, certificateError{err}
	}
	return conn, nil
}
