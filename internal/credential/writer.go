package credential

import (
	"io"
	"regexp"
	"strings"
)

const (
	// lookBehind is how many bytes are kept after they have been passed on, since a name or the start of a private
	// key may come lines before its value.
	lookBehind = 16 << 10
	// maxBuffered is how many bytes may be held back to wait for the end of a word or a value.
	maxBuffered = 1 << 20
)

// Writer masks a stream, however it is cut into writes. It passes text on at once, but for
// an end that may turn out to be part of a credential. It is not safe for concurrent use.
type Writer struct {
	next  io.Writer
	known *Known
	// text is the end of the stream, of which the first sent bytes have been passed on.
	text string
	sent int
}

// NewWriter returns a Writer that masks what known.Mask does. Values may be added to known while it is in use.
func NewWriter(next io.Writer, known *Known) *Writer { return &Writer{next: next, known: known} }

// prompt matches a last word that is passed on without waiting: the end of a question, or dots that show progress.
var prompt = regexp.MustCompile(`^[\[(]?[A-Za-z/]*([\])?:]+|\.\.+)$|^\.$`)

func (w *Writer) Write(data []byte) (int, error) {
	w.text += string(data)
	spans := w.known.find(w.text)
	until := w.known.partialMatchStart(w.text)
	if word := strings.LastIndexAny(w.text, " \t\r\n") + 1; !prompt.MatchString(w.text[word:]) {
		until = min(until, word)
	}
	for _, s := range spans {
		if s.start < until && (s.end > until || strings.Trim(w.text[s.end:], " \t") == "") {
			until = s.start
		}
	}
	if len(w.text)-until > maxBuffered {
		until = len(w.text) - lookBehind
	}
	return len(data), w.send(spans, until)
}

// Flush passes on what has been held back. It is for the end of the stream.
func (w *Writer) Flush() error { return w.send(w.known.find(w.text), len(w.text)) }

// send passes on the text up to an offset.
func (w *Writer) send(spans []span, until int) error {
	if until <= w.sent {
		return nil
	}
	var unsent []span
	for _, s := range spans {
		if s.end > w.sent && s.start < until {
			unsent = append(unsent, span{max(s.start, w.sent) - w.sent, min(s.end, until) - w.sent})
		}
	}
	_, err := io.WriteString(w.next, replaceSpans(w.text[w.sent:until], unsent, toMask))
	forgotten := max(0, until-lookBehind)
	w.text = w.text[forgotten:]
	w.sent = until - forgotten
	return err
}
