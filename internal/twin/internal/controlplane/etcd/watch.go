package etcd

import (
	"context"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// watcher serves one client's watches, each from a watch stream of the store. It does the work of both
// etcd's client and go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc/watch.go.
type watcher struct {
	kv mvcc.WatchableKV
	// client ends when the client is closed.
	client context.Context

	mu      sync.Mutex
	streams map[mvcc.WatchStream]bool
}

func newWatcher(client context.Context, kv mvcc.WatchableKV) *watcher {
	return &watcher{kv: kv, client: client, streams: map[mvcc.WatchStream]bool{}}
}

func (w *watcher) Close() error { return nil }

// RequestProgress has each watch that has caught up say so.
func (w *watcher) RequestProgress(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for stream := range w.streams {
		stream.RequestProgressAll()
	}
	return nil
}

func (w *watcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	op := clientv3.OpWatch(key, options...)
	stream := w.kv.NewWatchStream()
	out := make(chan clientv3.WatchResponse)
	_, err := stream.Watch(ctx, clientv3.AutoWatchID, op.KeyBytes(), op.RangeBytes(), op.Rev())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.streams[stream] = true
	go func() {
		if err == nil {
			w.forward(ctx, stream, op.IsPrevKV(), out)
		}
		close(out)
		w.mu.Lock()
		delete(w.streams, stream)
		w.mu.Unlock()
		stream.Close() // this may sleep, so the lock must not be held
	}()
	return out
}

// forward sends the events of stream to out, until ctx ends, the client is closed or the revision is compacted.
func (w *watcher) forward(
	ctx context.Context, stream mvcc.WatchStream, withPrevious bool, out chan<- clientv3.WatchResponse,
) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.client, cancel)()
	for {
		var changes mvcc.WatchResponse
		select {
		case changes = <-stream.Chan():
		case <-ctx.Done():
			return
		}
		answer := clientv3.WatchResponse{
			Header:          &pb.ResponseHeader{Revision: changes.Revision},
			CompactRevision: changes.CompactRevision,
			Canceled:        changes.CompactRevision != 0,
		}
		for _, shared := range changes.Events {
			event := &clientv3.Event{Type: shared.Type, Kv: shared.Kv}
			if withPrevious && !event.IsCreate() {
				event.PrevKv = w.previous(event.Kv)
			}
			answer.Events = append(answer.Events, event)
		}
		select {
		case out <- answer:
		case <-ctx.Done():
		}
		if answer.Canceled {
			return
		}
	}
}

// previous returns the value that a key had before now, or nil if that has been compacted.
func (w *watcher) previous(now *mvccpb.KeyValue) *mvccpb.KeyValue {
	read := w.kv.Read(mvcc.SharedBufReadTxMode, traceutil.TODO())
	defer read.End()
	found, err := read.Range(context.Background(), now.Key, nil, mvcc.RangeOptions{Rev: now.ModRevision - 1})
	if err != nil || len(found.KVs) == 0 {
		return nil
	}
	return found.KVs[0]
}
