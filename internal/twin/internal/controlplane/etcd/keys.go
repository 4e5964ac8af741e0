package etcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/etcdserver/txn"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// kvServer is as much of etcd's KV service as the API server calls. The API server writes only by transactions.
type kvServer struct {
	pb.UnimplementedKVServer
	store *Store
}

// grpcErrors has the form in which clients know the store's errors,
// as in go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc/util.go.
var grpcErrors = map[error]error{
	mvcc.ErrCompacted:      rpctypes.ErrGRPCCompacted,
	mvcc.ErrFutureRev:      rpctypes.ErrGRPCFutureRev,
	lease.ErrLeaseNotFound: rpctypes.ErrGRPCLeaseNotFound,
}

func toGRPCError(err error) error {
	if converted, ok := grpcErrors[err]; ok {
		return converted
	}
	return err
}

// Range never answers with less than a watch has shown. For that it must wait for a write that is under way,
// since go.etcd.io/etcd/server/v3/storage/mvcc/watchable_store_txn.go tells the watchers before it commits.
func (k kvServer) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	k.store.writing.RLock()
	defer k.store.writing.RUnlock()
	answer, _, err := txn.Range(ctx, noLog, k.store.kv, r, true)
	return answer, toGRPCError(err)
}

func (k kvServer) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answer, err := k.store.Txn(r)
	return answer, toGRPCError(err)
}

func (k kvServer) Compact(_ context.Context, r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	_, err := k.store.kv.Compact(traceutil.TODO(), r.Revision)
	return &pb.CompactionResponse{Header: &pb.ResponseHeader{Revision: k.store.kv.Rev()}}, toGRPCError(err)
}

// Txn applies a transaction. It cannot be cancelled, since etcd panics at a write that is half done.
func (s *Store) Txn(r *pb.TxnRequest) (*pb.TxnResponse, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	answer, _, err := txn.Txn(context.Background(), noLog, r, true, s.kv, s.lessor, false)
	return answer, err
}

// sharedBufferKV has readers share the buffer of recent writes,
// which each would otherwise copy after every write.
type sharedBufferKV struct{ mvcc.WatchableKV }

func (s sharedBufferKV) Read(_ mvcc.ReadTxMode, trace *traceutil.Trace) mvcc.TxnRead {
	return s.WatchableKV.Read(mvcc.SharedBufReadTxMode, trace)
}
