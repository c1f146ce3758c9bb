// Package flowctl bounds what a copy holds and how fast it moves: the buffer
// pool, the memory budget, credit arithmetic and rate limits. It does no I/O.
package flowctl

import (
	"math/bits"
	"runtime/debug"
	"sync/atomic"

	"github.com/valyala/bytebufferpool"
)

// Buffer is pooled memory. Its holder may reslice B but must keep its start
// and capacity, which tell Put the size class.
type Buffer = bytebufferpool.ByteBuffer

const (
	smallestClass = 256
	// Larger buffers are rare, and too costly to keep idle.
	largestClass = 16 << 20
	// Four classes for each doubling waste at most a fifth of a buffer.
	classCount = 4*16 + 1
)

var (
	// bytebufferpool has no size classes of its own.
	pools       [classCount]bytebufferpool.Pool
	outstanding atomic.Int64
)

// sizeClass returns the pool and the capacity that serve size bytes.
func sizeClass(size int) (index, capacity int) {
	if size <= smallestClass {
		return 0, smallestClass
	}
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1 // 5 to 8
	return (shift-6)*4 + steps - 4, steps << shift
}

// Capacity is the memory that Get(size) takes: at least 256 bytes, and
// otherwise at most a quarter more than size.
func Capacity(size int) int {
	if size > largestClass {
		return size
	}
	_, capacity := sizeClass(size)
	return capacity
}

// Get returns a buffer of length size with arbitrary contents. It never waits:
// the caller has reserved the memory, as credit or from a Budget.
func Get(size int) *Buffer {
	outstanding.Add(1)
	if size > largestClass {
		return &Buffer{B: make([]byte, size)}
	}
	index, capacity := sizeClass(size)
	buf := pools[index].Get()
	if cap(buf.B) != capacity {
		buf.B = make([]byte, capacity)
	}
	buf.B = buf.B[:size]
	return buf
}

// Put takes back a buffer from Get.
func Put(buf *Buffer) {
	outstanding.Add(-1)
	if cap(buf.B) > largestClass {
		// The next huge buffer, ours or a driver's, must not find this one resident.
		buf.B = nil
		debug.FreeOSMemory()
		return
	}
	// bytebufferpool calibrates on length and drops by capacity, so a short
	// buffer would teach it to drop this whole class.
	buf.B = buf.B[:cap(buf.B)]
	index, _ := sizeClass(cap(buf.B))
	pools[index].Put(buf)
}

// Outstanding counts the buffers taken and not yet put back, to find leaks.
func Outstanding() int64 { return outstanding.Load() }
