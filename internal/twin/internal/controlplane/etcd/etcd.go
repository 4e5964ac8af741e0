// Package etcd is a twin's storage: etcd's own store, transactions and leases, which the API server calls within
// the process. A lone member that need not survive a crash has no use for raft, its log or gRPC, so those are left out.
package etcd

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
	_ "unsafe" // for go:linkname

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	etcdkubernetes "go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/kubedry/kubedry/internal/memnet"
)

// newStorageClient is the variable through which k8s.io/apiserver/pkg/storage/storagebackend/factory/etcd3.go
// makes each etcd client of the API server. No option can supply a client.
//
//go:linkname newStorageClient k8s.io/apiserver/pkg/storage/storagebackend/factory.newETCD3Client
var newStorageClient func(storagebackend.TransportConfig) (*etcdkubernetes.Client, error)

var noLog = zap.NewNop()

// fatalLog logs only what etcd ends the process for, such as a full disk. The twin's parent reads the cause from it.
var fatalLog = zap.New(zapcore.NewCore(
	zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(os.Stderr), zap.PanicLevel))

// Store is the data of one etcd member. It lasts as long as the process.
type Store struct {
	kv     mvcc.WatchableKV
	lessor lease.Lessor

	// writing does what raft would: it puts writes in order, and has a read wait for the write that is under way.
	writing   sync.RWMutex
	lastLease lease.LeaseID
}

// Start opens a store in dir, and makes it the storage of every API server in this process.
func Start(dir string) *Store {
	config := backend.DefaultBackendConfig(fatalLog)
	config.Path = filepath.Join(dir, "etcd.db")
	config.UnsafeNoFsync = true
	config.BatchInterval = time.Minute
	config.BatchLimit = 1000
	config.BackendFreelistType = bbolt.FreelistMapType
	file := backend.New(config)
	s := &Store{lessor: lease.NewLessor(noLog, file, nil, lease.LessorConfig{})} // only checkpoints need a cluster
	s.kv = sharedBufferKV{mvcc.New(fatalLog, file, s.lessor, mvcc.StoreConfig{})}
	newStorageClient = s.client
	return s
}

func (s *Store) client(c storagebackend.TransportConfig) (*etcdkubernetes.Client, error) {
	// Only New gives a client endpoints. They are never dialled, but without any,
	// k8s.io/apiserver/pkg/storage/feature/feature_support_checker.go would not ask what this etcd can do.
	refuse := func(ctx context.Context, address string) (net.Conn, error) { return memnet.Refuse(ctx, "tcp", address) }
	client, err := etcdkubernetes.New(clientv3.Config{
		Endpoints:   c.ServerList,
		Logger:      noLog,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(refuse)},
	})
	if err != nil {
		return nil, err
	}
	client.KV = clientv3.NewKVFromKVClient(adapter.KvServerToKvClient(kvServer{store: s}), client.Client)
	client.Lease = leases{client.Lease, s}
	client.Maintenance = maintenance{client.Maintenance}
	client.Watcher = newWatcher(client.Ctx(), s.kv)
	return client, nil
}

// maintenance tells the API server which version of etcd it has.
type maintenance struct{ clientv3.Maintenance }

func (maintenance) Status(context.Context, string) (*clientv3.StatusResponse, error) {
	return &clientv3.StatusResponse{Version: version.Version}, nil
}

// leases grants the leases by which events expire.
// The API server neither renews nor revokes any: see k8s.io/apiserver/pkg/storage/etcd3/lease_manager.go.
type leases struct {
	clientv3.Lease
	store *Store
}

func (l leases) Grant(_ context.Context, seconds int64) (*clientv3.LeaseGrantResponse, error) {
	s := l.store
	s.writing.Lock()
	defer s.writing.Unlock()
	s.lastLease++
	granted, err := s.lessor.Grant(s.lastLease, seconds)
	if err != nil {
		return nil, err
	}
	time.AfterFunc(time.Duration(seconds)*time.Second, func() {
		s.writing.Lock()
		defer s.writing.Unlock()
		_ = s.lessor.Revoke(granted.ID) // it fails only for a lease that is not there
	})
	return &clientv3.LeaseGrantResponse{ID: clientv3.LeaseID(granted.ID), TTL: seconds}, nil
}
