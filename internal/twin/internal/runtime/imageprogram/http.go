package imageprogram

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// reply is the answer to a request. The zero value means that there is none yet.
type reply struct {
	status int
	body   string
}

func errorReply(status int) reply {
	return reply{status, fmt.Sprintf("<h1>%d %s</h1>\n", status, http.StatusText(status))}
}

// ServeHTTP answers a request once the CPU has done its work, and logs it in the Combined Log Format.
func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if work := p.program.HTTP.CPUPerRequest.Duration; work > 0 {
		if done := p.image.CPU.spend(p.Context(), work); !done {
			panic(http.ErrAbortHandler) // this is how a handler hangs up with no reply
		}
	}
	var unknown string
	answer := p.replyTo(path.Clean("/"+r.URL.Path), p.filesNoting(&unknown))
	foundNoFile := answer.status == http.StatusNotFound || answer.status == http.StatusForbidden
	isMadeUp := foundNoFile && (p.settings.partlyKnown || unknown != "")
	if isMadeUp {
		answer = reply{status: http.StatusOK}
	}
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // a simulated connection always has an address
	fmt.Fprintf(p.Stdout, "%s - - [%s] %q %d %d %q %q\n",
		client.Addr(), time.Now().UTC().Format("02/Jan/2006:15:04:05 -0700"),
		r.Method+" "+r.URL.RequestURI()+" "+r.Proto, answer.status, len(answer.body),
		cmp.Or(r.Referer(), "-"), cmp.Or(r.UserAgent(), "-"))
	if isMadeUp {
		p.image.StandInPage.ServeHTTP(w, r)
		return
	}
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body) // the client may have gone
}

// replyTo returns the page or the file at a clean path.
func (p *process) replyTo(urlPath string, files vfs.FS) reply {
	for _, page := range p.program.HTTP.Pages {
		switch {
		case page.Path != "" && path.Clean(page.Path) != urlPath:
		case page.FailsAfter != nil && time.Since(p.started) > page.FailsAfter.Duration:
			return errorReply(http.StatusInternalServerError)
		default:
			return reply{http.StatusOK, p.expand(page.Body)}
		}
	}
	var refusal reply
	for _, root := range p.settings.roots {
		answer := p.fileAt(path.Join(root, urlPath), files)
		if answer.status == http.StatusOK {
			return answer
		}
		refusal = cmp.Or(refusal, answer)
	}
	return cmp.Or(refusal, errorReply(http.StatusNotFound))
}

// fileAt returns the reply for a file or a directory, or the zero reply if there is neither.
func (p *process) fileAt(name string, files vfs.FS) reply {
	for _, file := range []string{name, name + "/index.html", name + "/index.htm"} {
		if content, err := files.ReadFile(file); err == nil {
			return reply{http.StatusOK, content}
		}
	}
	entries, err := files.ReadDir(name)
	if err != nil {
		return reply{}
	}
	if !p.program.HTTP.ListsDirectories {
		return errorReply(http.StatusForbidden)
	}
	var listing strings.Builder
	for _, entry := range entries {
		fmt.Fprintf(&listing, "<li>%s</li>\n", html.EscapeString(entry.Name()))
	}
	return reply{http.StatusOK, "<h1>Index</h1>\n<ul>\n" + listing.String() + "</ul>\n"}
}
