// Package control is the one protocol between kubedry's processes: calls over HTTP, with streamed progress.
//
// A Route names a call and the types of its input and result, so that both sides share one declaration. The body of
// a request is the input, as JSON. The body of the response is lines of JSON: any number of progress reports, and
// then the result or an error.
//
//	{"progress":{"Phase":"playing","Played":30000000000}}
//	{"result":{...}}
//
// A parent and its child speak HTTP/2 over a socket pair that the child inherits. Such a socket has no address, so no
// other process can reach it, and each side learns at once when the other has ended. A lab's users speak the same
// protocol over HTTPS. Package twin declares the routes of a twin.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// contentType marks a response that follows this protocol.
const contentType = "application/x-ndjson"

// Route is a call that takes an Input and gives a Result. Use struct{} for nothing.
type Route[Input, Result any] struct {
	Method, Path string
}

// Streamed is implemented by a pointer to an input that is too big to be sent as one JSON value.
type Streamed interface {
	// WriteBody writes the input as the body of a request.
	WriteBody(w io.Writer) error
	// ReadBody sets the input from what WriteBody wrote.
	ReadBody(r io.Reader) error
}

// Progress says how far a call has come.
type Progress struct {
	// Phase names what the twin is doing, such as "playing".
	Phase string
	// Played is the cluster time since the phase began.
	Played time.Duration
	// Done and Total count the bytes of a phase that has a known size, such as the pull of an image.
	Done, Total int64 `json:",omitempty"`
}

// Error is the error that the other process answered a call with.
type Error struct {
	Message string `json:"message"`
	// Internal is set if the process itself has failed, and not the work that it was asked to do.
	Internal bool `json:"internal,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// event is one line of a response. Exactly one of its fields is set, and only Progress is followed by more.
type event[Result any] struct {
	Progress *Progress `json:"progress,omitempty"`
	Result   *Result   `json:"result,omitempty"`
	Error    *Error    `json:"error,omitempty"`
}

// Handler does the work of a route. Its context ends if the caller gives up or goes away. It may call report any
// number of times before it returns, but not concurrently. The caller gets its error as an *Error.
type Handler[Input, Result any] func(ctx context.Context, input Input, report func(Progress)) (Result, error)

// Handle has mux answer the route with handler. It starts no goroutine and waits on no channel, so it works both on
// a twin's clock and outside it.
func (r Route[Input, Result]) Handle(mux *http.ServeMux, handler Handler[Input, Result]) {
	mux.HandleFunc(r.Method+" "+r.Path, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", contentType)
		// A write fails only if the caller has gone, and that ends the handler's context.
		send := func(e event[json.RawMessage]) {
			_ = json.NewEncoder(w).Encode(e)
			_ = http.NewResponseController(w).Flush()
		}
		report := func(p Progress) { send(event[json.RawMessage]{Progress: &p}) }
		result, err := r.answer(request, handler, report)
		if err == nil {
			send(event[json.RawMessage]{Result: &result})
			return
		}
		answer := &Error{Message: err.Error()}
		if cause, ok := errors.AsType[*Error](err); ok {
			answer.Internal = cause.Internal
		}
		send(event[json.RawMessage]{Error: answer})
	})
}

// answer reads a request's input, calls handler, and encodes its result.
func (r Route[Input, Result]) answer(
	request *http.Request, handler Handler[Input, Result], report func(Progress),
) (json.RawMessage, error) {
	var input Input
	if err := readInput(request.Body, &input); err != nil {
		return nil, fmt.Errorf("reading the input of %s: %w", r.Path, err)
	}
	result, err := handler(request.Context(), input, report)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// readInput reads a body to its end, since only then does an HTTP/1 server notice a caller that hangs up.
// An empty body leaves the input as it is.
func readInput[Input any](body io.Reader, input *Input) error {
	if streamed, ok := any(input).(Streamed); ok {
		return streamed.ReadBody(body)
	}
	data, err := io.ReadAll(body)
	if err != nil || len(data) == 0 {
		return err
	}
	return json.Unmarshal(data, input)
}
