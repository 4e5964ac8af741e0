// Package etcd is a twin's storage: an embedded etcd, which the API server calls within the process.
package etcd

import (
	"context"
	"net"
	"path/filepath"
	"time"
	_ "unsafe" // for go:linkname

	clientv3 "go.etcd.io/etcd/client/v3"
	etcdkubernetes "go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/kubedry/kubedry/internal/memnet"
)

//go:linkname newStorageClient k8s.io/apiserver/pkg/storage/storagebackend/factory.newETCD3Client
var newStorageClient func(storagebackend.TransportConfig) (*etcdkubernetes.Client, error)

// Start starts etcd below dir, and makes it the storage of every API server in this process.
func Start(dir string) (*etcdserver.EtcdServer, error) {
	// etcd sets aside two segments up front, of 64 MB each by default.
	wal.SegmentSizeBytes = 4 << 20

	cfg := embed.NewConfig()
	cfg.Dir = filepath.Join(dir, "etcd")
	cfg.ListenPeerUrls, cfg.ListenClientUrls = nil, nil
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	cfg.UnsafeNoFsync = true
	cfg.QuotaBackendBytes = 8 << 30
	// A source may have allowed more than the default, and its objects must all go in.
	cfg.MaxRequestBytes = 4 << 20
	// A lone member needs no heartbeat, and nothing here has to survive a crash.
	cfg.TickMs, cfg.ElectionMs = 1000, 5000
	cfg.BackendBatchInterval = time.Minute
	e, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, err
	}
	<-e.Server.ReadyNotify()

	newStorageClient = func(c storagebackend.TransportConfig) (*etcdkubernetes.Client, error) {
		return directClient(e.Server, c)
	}
	return e.Server, nil
}

// directClient calls etcd with no gRPC in between, which spares a connection for each kind and two encodings for each write.
func directClient(store *etcdserver.EtcdServer, c storagebackend.TransportConfig) (*etcdkubernetes.Client, error) {
	// Only New gives a client endpoints, without which the API server would not learn what its etcd can do. It never dials them.
	client, err := etcdkubernetes.New(clientv3.Config{Endpoints: c.ServerList, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return memnet.Refuse(ctx, "tcp", address) }),
	}})
	if err != nil {
		return nil, err
	}
	direct := v3client.New(store)
	client.KV, client.Lease, client.Watcher, client.Maintenance = direct.KV, direct.Lease, direct.Watcher, direct.Maintenance
	return client, nil
}
