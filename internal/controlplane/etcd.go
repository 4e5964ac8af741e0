package controlplane

import (
	"context"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/kubedry/kubedry/internal/memnet"
)

// startEtcd returns etcd and the listener that it serves on.
func startEtcd(dir string) (*etcdserver.EtcdServer, *memnet.Listener, error) {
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
		return nil, nil, err
	}
	<-e.Server.ReadyNotify()

	// embed sets this policy on its own listeners. Without it the server drops
	// the API server's connections for their keepalives.
	policy := grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: cfg.GRPCKeepAliveMinTime})
	server, listener := v3rpc.Server(e.Server, nil, nil, policy), memnet.Listen(2379)
	mustRun(context.Background(), "etcd", func() error { return server.Serve(listener) })
	return e.Server, listener, nil
}
