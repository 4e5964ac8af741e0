package vfs

import "sync"

// MemoryLimiter limits the bytes that simulated scripts and their files hold, so that they cannot take all of the real
// machine's memory. It is safe for concurrent use. A nil MemoryLimiter has no limit.
type MemoryLimiter struct {
	Limit int64
	// Shared, if set, is also charged for whatever is held beyond Unshared.
	Shared   *MemoryLimiter
	Unshared int64

	mu   sync.Mutex
	held int64
}

// Take counts more bytes as held. If that would pass a limit, it counts nothing and returns false.
func (b *MemoryLimiter) Take(bytes int64) bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	after := b.held + bytes
	if after > b.Limit {
		return false
	}
	if shared := max(after, b.Unshared) - max(b.held, b.Unshared); shared != 0 && !b.Shared.Take(shared) {
		return false
	}
	b.held = after
	return true
}

// Release gives back bytes that were taken.
func (b *MemoryLimiter) Release(bytes int64) { b.Take(-bytes) }

// Held returns how many bytes are taken.
func (b *MemoryLimiter) Held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held
}
