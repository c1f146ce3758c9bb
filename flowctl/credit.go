package flowctl

// Credit is the receiver's memory, promised to a sender. A message costs
// Capacity(size), all at once, so one that has begun can always be finished.
// Both ends count from the start of the stream, so a grant and a request that
// cross on the link cannot be misread.

const (
	// InitialCredit is what a sender may spend before any grant.
	InitialCredit = 64 << 10
	// largestWindow keeps the running totals far from overflow.
	largestWindow = 1 << 40
	// grantsPerWindow trades the number of grants against credit held back.
	grantsPerWindow = 16
)

func cost(size int) int64 { return int64(Capacity(size)) }

// Credit is the sender's account. The zero value holds InitialCredit.
type Credit struct {
	granted int64 // beyond InitialCredit
	spent   int64
}

// Limit is the total that may be spent since the start of the stream.
func (c *Credit) Limit() int64 { return InitialCredit + c.granted }

// Raise moves the limit up, and reports false if limit would lower it.
func (c *Credit) Raise(limit int64) bool {
	if limit < c.Limit() {
		return false
	}
	c.granted = limit - InitialCredit
	return true
}

// Covers reports whether a message of size bytes may begin.
func (c *Credit) Covers(size int) bool { return cost(size) <= c.Limit()-c.spent }

// Spend pays for a message that Covers allowed.
func (c *Credit) Spend(size int) { c.spent += cost(size) }

// Window is the receiver's account: it decides when to grant, and how much.
type Window struct {
	sender Credit // what the sender has, once every grant has reached it
	size   int64
	freed  int64
	wanted int64 // the limit that the sender is waiting for
}

// NewWindow returns a window of InitialCredit.
func NewWindow() Window { return Window{size: InitialCredit} }

// Resize sets how much may be held or on its way. Credit already granted stays.
func (w *Window) Resize(size int64) { w.size = min(max(size, 0), largestWindow) }

// Want notes that the sender's next message, of size bytes, waits for credit.
func (w *Window) Want(size int) { w.wanted = w.sender.spent + cost(size) }

// Admit charges for a message that begins, and reports false if it had no credit.
func (w *Window) Admit(size int) bool {
	if !w.sender.Covers(size) {
		return false
	}
	w.sender.Spend(size)
	w.wanted = 0
	return true
}

// Free notes that the reader has taken an admitted message.
func (w *Window) Free(size int) { w.freed += cost(size) }

// Grant returns a new limit for the sender, if one is due. A message larger
// than the window is let through only to a waiting reader that holds no other.
func (w *Window) Grant(readerWaits bool) (limit int64, due bool) {
	limit = w.freed + w.size
	switch {
	case w.wanted <= w.sender.Limit():
		due = limit-w.sender.Limit() > w.size/grantsPerWindow
	case w.wanted <= limit:
		due = true
	default:
		limit, due = w.wanted, readerWaits && w.freed == w.sender.spent
	}
	return limit, due && w.sender.Raise(limit)
}
