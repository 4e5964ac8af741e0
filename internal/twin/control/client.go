package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// ErrUnknownRoute is the error of a call that the other process does not serve.
var ErrUnknownRoute = errors.New("there is no such route")

// Client is the way to another process. It is safe for concurrent use.
type Client struct {
	// URL is what a route's path is appended to.
	URL       string
	Transport http.RoundTripper
}

// Call calls the route and waits for its result. It passes progress to onProgress, which may be nil.
// If the other process answered with an error, that is an *Error. Any other error means that no answer came.
//
// Call must not be used on a twin's clock, where the transport's goroutines could not use its channels.
func (r Route[Input, Result]) Call(
	ctx context.Context, client Client, input Input, onProgress func(Progress),
) (Result, error) {
	var none Result
	body, err := bodyOf(input)
	if err != nil {
		return none, &Error{Message: fmt.Sprintf("encoding the input of %s: %v", r.Path, err)}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, client.URL+r.Path, body)
	if err != nil {
		return none, err
	}
	if closer, ok := body.(io.Closer); ok {
		defer closer.Close() //nolint:errcheck // closing a pipe cannot fail
	}
	response, err := client.Transport.RoundTrip(request)
	if err != nil {
		return none, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	switch {
	case response.StatusCode == http.StatusNotFound:
		return none, fmt.Errorf("%w: %s %s", ErrUnknownRoute, r.Method, r.Path)
	case response.Header.Get("Content-Type") != contentType:
		return none, fmt.Errorf("%s %s was answered with %s", r.Method, r.Path, response.Status)
	}
	return readEvents[Result](response.Body, onProgress)
}

// bodyOf returns the body of a request. That of a Streamed input is written as it is read, until it is closed.
func bodyOf[Input any](input Input) (io.Reader, error) {
	if streamed, ok := any(&input).(Streamed); ok {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(streamed.WriteBody(writer)) }()
		return reader, nil
	}
	data, err := json.Marshal(input)
	return bytes.NewReader(data), err
}

// readEvents reads a response up to its result or its error.
func readEvents[Result any](body io.Reader, onProgress func(Progress)) (Result, error) {
	decoder := json.NewDecoder(body)
	for {
		// A result that is null, such as an empty list, is decoded as an event with no field.
		var result Result
		e := event[Result]{Result: &result}
		err := decoder.Decode(&e)
		switch {
		case errors.Is(err, io.EOF):
			return result, io.ErrUnexpectedEOF
		case err != nil:
			return result, err
		case e.Error != nil:
			return result, e.Error
		case e.Progress == nil:
			return result, nil
		case onProgress != nil:
			onProgress(*e.Progress)
		}
	}
}
