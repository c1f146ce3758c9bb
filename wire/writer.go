package wire

import (
	"context"
	"errors"
	"os"
	"time"
)

const (
	// A batch is the frames of one write, and all that a link holds unsent.
	largestBatch  = 5 * maxFrame
	smallestBatch = 256
	// batchTime is about how long a Rate may hold a batch back, and so also
	// the commands and heartbeats behind it.
	batchTime = 20 * time.Millisecond
)

// writeFrames is the link's only writer.
func (l *Link) writeFrames(ctx context.Context) {
	var batch []byte
	size := largestBatch
	if l.rate != nil {
		size = smallestBatch
	}
	for {
		var err error
		if batch, err = l.fill(batch[:0], size); err != nil {
			l.fail(errors.Join(ErrLost, err), abruptly)
			return
		}
		if len(batch) == 0 {
			select {
			case <-l.work:
				continue
			case <-ctx.Done():
				return
			}
		}
		if l.rate != nil {
			start := time.Now()
			if l.rate.Wait(ctx, len(batch)) != nil {
				return
			}
			size = nextBatchSize(size, len(batch), time.Since(start))
		}
		// After any other failure the reader ends the link, since it may yet
		// find the peer's last messages and its reason.
		if err := l.write(batch); err != nil {
			if err == errNotReading {
				l.fail(err, abruptly)
			}
			return
		}
	}
}

// nextBatchSize follows the link's share of a Rate, which others may draw on.
func nextBatchSize(size, used int, waited time.Duration) int {
	switch {
	case waited > 2*batchTime:
		return max(size/2, smallestBatch)
	case waited < batchTime && used > size/2:
		return min(size*2, largestBatch)
	}
	return size
}

// fill seals the most urgent frames into batch, up to about size bytes.
func (l *Link) fill(batch []byte, size int) (_ []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for err == nil && len(batch)+overhead < size {
		var f frame
		var lender *Stream
		if l.control.len > 0 {
			f = l.control.pop()
		} else if lender = l.nextSender(); lender != nil {
			f = lender.lendFragment(min(size-len(batch)-overhead, maxPayload))
		} else {
			break
		}
		l.mu.Unlock()
		batch, err = l.session.out.seal(batch, f)
		l.mu.Lock()
		if lender != nil {
			lender.returnFragment()
		}
	}
	return batch, err
}

// nextSender takes the streams of the most urgent class in turn.
func (l *Link) nextSender() *Stream {
	for class := range l.sendable {
		for streams := &l.sendable[class]; streams.len > 0; {
			s := streams.pop()
			if s.out.phase == needsLink && s.out.err == nil {
				streams.push(s)
				return s
			}
			s.out.listed = false
		}
	}
	return nil
}

// write waits for the socket for as long as the peer takes any bytes at all.
func (l *Link) write(batch []byte) error {
	for stuckBeats := 0; stuckBeats < patience; stuckBeats++ {
		l.conn.SetWriteDeadline(time.Now().Add(heartbeat))
		n, err := l.conn.Write(batch)
		l.sent.Add(int64(n))
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if n > 0 {
			batch, stuckBeats = batch[n:], -1
		}
	}
	return errNotReading
}
