package snapshot

import (
	"bytes"
	"encoding/json"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReadOnlyObjects is like Objects for a caller that only reads, and takes a fraction of the time and the memory.
// Objects share the maps, slices and pointers in which they are equal, so a caller may set an object's own fields
// but must not change what those refer to.
//
// It leaves out what the analysis of one state never reads: metrics, and most managedFields.
func (s *Snapshot) ReadOnlyObjects() ([]Object, error) {
	decoder := startReadOnlyDecoder()
	err := decoder.addAll(s.Lists)
	decoder.finish()
	if err != nil {
		return nil, err
	}
	return decoder.objects()
}

// ParseReadOnly is Parse and ReadOnlyObjects in one pass, which keeps no item's text.
// The snapshot's lists have no items.
func ParseReadOnly(packed []byte) (*Snapshot, []Object, error) {
	defer pauseCollector()()
	decoder := startReadOnlyDecoder()
	s, err := parse(packed, decoder.add)
	decoder.finish()
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(decoder.batches, func(b *batch) bool { return b.itemType != s.Lists[b.list].Type }) {
		return parseThenDecode(packed)
	}
	objects, err := decoder.objects()
	return s, objects, err
}

// parseThenDecode is ParseReadOnly for a file in which a list's type comes after its items. Save writes no such file.
func parseThenDecode(packed []byte) (*Snapshot, []Object, error) {
	s, err := Parse(packed)
	if err != nil {
		return nil, nil, err
	}
	objects, err := s.ReadOnlyObjects()
	for i := range s.Lists {
		s.Lists[i].Items = nil
	}
	return s, objects, err
}

// collectorPause is held while the garbage collector is paused.
var collectorPause sync.Mutex

// pauseCollector stops Go's garbage collector until resume is called. Two thirds of what ParseReadOnly allocates is
// kept, so collections would take a fifth of its time and not lower its peak.
func pauseCollector() (resume func()) {
	collectorPause.Lock()
	percent := debug.SetGCPercent(-1)
	return func() {
		debug.SetGCPercent(percent)
		collectorPause.Unlock()
	}
}

// batchSize is the size of text at which a batch is full.
const batchSize = 1 << 20

// batch is some consecutive items of one list, which one goroutine decodes.
type batch struct {
	// list is the index of the list, and first is the index of the first item in that list.
	list, first int
	itemType    Type
	count       int
	appendItem  func(text []byte, input *jsontext.Decoder) ([]byte, error)
	// text has the items one after another, and items has each of them. Both are dropped once they are decoded.
	text  *[]byte
	items []json.RawMessage

	objects []Object
	err     error
}

// readOnlyDecoder decodes items on all cores while more are added.
type readOnlyDecoder struct {
	// batches has all batches in order. The last is being filled.
	batches []*batch
	full    chan *batch
	buffers sync.Pool
	workers sync.WaitGroup
}

// startReadOnlyDecoder returns a decoder that is ready for items. The caller must call finish.
func startReadOnlyDecoder() *readOnlyDecoder {
	cores := runtime.GOMAXPROCS(0)
	d := &readOnlyDecoder{full: make(chan *batch, cores)}
	d.buffers.New = func() any { return new([]byte) }
	for range cores {
		d.workers.Go(func() {
			rules := readOnlyRules()
			for b := range d.full {
				b.decode(rules)
				d.buffers.Put(b.text)
				b.text, b.items = nil, nil
			}
		})
	}
	return d
}

// add is an itemFunc that copies what is needed of an item to a batch.
func (d *readOnlyDecoder) add(index int, list *List, input *jsontext.Decoder) (err error) {
	if list.IsMetrics() {
		_, err = input.ReadValue()
		return err
	}
	b := d.batchFor(index, list.Type)
	start := len(*b.text)
	*b.text, err = b.appendItem(*b.text, input)
	b.items = append(b.items, (*b.text)[start:])
	b.count++
	return err
}

func (d *readOnlyDecoder) addAll(lists []List) error {
	input := new(jsontext.Decoder)
	for index, list := range lists {
		for i, item := range list.Items {
			input.Reset(bytes.NewBuffer(item), kubernetesRules)
			if err := d.add(index, &list, input); err != nil {
				return list.itemError(i, err)
			}
		}
	}
	return nil
}

// batchFor returns the batch that the next item belongs in. If that is a new one, the last is handed to the workers.
func (d *readOnlyDecoder) batchFor(list int, itemType Type) *batch {
	first := 0
	if len(d.batches) > 0 {
		last := d.batches[len(d.batches)-1]
		if last.list == list && len(*last.text) < batchSize {
			return last
		}
		if last.list == list {
			first = last.first + last.count
		}
		d.full <- last
	}
	next := &batch{list: list, first: first, itemType: itemType, appendItem: appendWithoutManagers}
	if itemType.needsAllManagers() {
		next.appendItem = appendValue
	}
	next.text = d.buffers.Get().(*[]byte)
	*next.text = (*next.text)[:0]
	d.batches = append(d.batches, next)
	return next
}

func (b *batch) decode(rules jsonv2.Options) {
	for i, item := range b.items {
		value, err := b.itemType.decodeBy(rules, item)
		if err != nil {
			b.err = b.itemType.itemError(b.first+i, err)
			return
		}
		b.objects = append(b.objects, Object{b.itemType, value})
	}
}

// finish waits until all items are decoded.
func (d *readOnlyDecoder) finish() {
	if len(d.batches) > 0 {
		d.full <- d.batches[len(d.batches)-1]
	}
	close(d.full)
	d.workers.Wait()
}

// objects returns the objects in the order of their items, or the error of the first that could not be decoded.
func (d *readOnlyDecoder) objects() ([]Object, error) {
	var parts [][]Object
	for _, b := range d.batches {
		if b.err != nil {
			return nil, b.err
		}
		parts = append(parts, b.objects)
	}
	return slices.Concat(parts...), nil
}
