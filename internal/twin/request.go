package twin

import (
	"bufio"
	"encoding/gob"
	"encoding/json"
	"io"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/twin/bridge"
)

// Request is what the child is told.
type Request[Job any] struct {
	Config  Config
	Dir     string
	JobName string
	Job     Job
	// Online is set if the parent answers questions about images.
	Online   bool
	Entrance *bridge.Keys
	Sockets  int
}

// write sends a copy's lists ahead as gob, which spares both sides from scanning their text, and the rest as JSON.
func (r Request[Job]) write(w io.Writer) error {
	var lists []snapshot.List
	if source := &r.Config.Source; source.Copy != nil {
		source.Copy = new(*source.Copy)
		lists, source.Copy.Lists = source.Copy.Lists, nil
	}
	if err := gob.NewEncoder(w).Encode(lists); err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(r)
}

// ReadRequest also returns the decoder for the replies that follow.
func ReadRequest[Job any](input io.Reader) (r Request[Job], replies *json.Decoder, err error) {
	var lists []snapshot.List
	buffered := bufio.NewReader(input)
	if err := gob.NewDecoder(buffered).Decode(&lists); err != nil {
		return r, nil, err
	}
	replies = json.NewDecoder(buffered)
	if err = replies.Decode(&r); r.Config.Source.Copy != nil {
		r.Config.Source.Copy.Lists = lists
	}
	return r, replies, err
}
