package wire

// queue is first in, first out, and allocates only to grow.
type queue[T any] struct {
	ring      []T
	head, len int
}

func (q *queue[T]) push(item T) {
	if q.len == len(q.ring) {
		grown := make([]T, max(2*q.len, 4))
		n := copy(grown, q.ring[q.head:])
		copy(grown[n:], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.len)%len(q.ring)] = item
	q.len++
}

// pop needs a queue that is not empty.
func (q *queue[T]) pop() (item T) {
	item, q.ring[q.head] = q.ring[q.head], item
	q.head = (q.head + 1) % len(q.ring)
	q.len--
	return item
}

// bell wakes one waiter, or else the next to wait. A waiter checks again what
// it was waiting for.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
