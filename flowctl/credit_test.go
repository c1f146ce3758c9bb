package flowctl

import (
	"math/rand/v2"
	"testing"
)

// The cost of a message is part of the wire protocol: see docs/wire.md.
func TestCost(t *testing.T) {
	for size, want := range map[int]int64{
		0: 256, 256: 256, 257: 320, 1000: 1024, 1025: 1280, 100_000: 114_688,
		16 << 20: 16 << 20, 16<<20 + 1: 16<<20 + 1,
	} {
		if got := cost(size); got != want {
			t.Errorf("cost(%d) = %d, want %d", size, got, want)
		}
	}
}

func TestCreditOnlyRises(t *testing.T) {
	var credit Credit
	if !credit.Covers(InitialCredit) || credit.Covers(InitialCredit+1) {
		t.Fatal("the zero value does not hold InitialCredit")
	}
	credit.Spend(InitialCredit)
	if credit.Covers(0) || credit.Raise(InitialCredit-1) || !credit.Raise(InitialCredit+256) || !credit.Covers(0) {
		t.Fatalf("wrong account: %+v", credit)
	}
}

func TestWindowGrantsInSteps(t *testing.T) {
	const size = 1 << 20
	window := NewWindow()
	window.Resize(size)
	if limit, due := window.Grant(false); !due || limit != size {
		t.Fatalf("first grant: %d, %v", limit, due)
	}
	grants := 0
	for range size / 1024 {
		if !window.Admit(1024) {
			t.Fatal("a reader that keeps up left the sender without credit")
		}
		window.Free(1024)
		if _, due := window.Grant(false); due {
			grants++
		}
	}
	if grants == 0 || grants > grantsPerWindow {
		t.Fatalf("%d grants for one window", grants)
	}
}

// A sender, a reader and the link's two directions take steps in random order.
func TestCreditBoundsMemoryAndNeverDeadlocks(t *testing.T) {
	type notice struct {
		ready bool
		size  int
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		nextSize := func() int { return random.IntN(1 << random.IntN(23)) }
		windowSize := int64(nextSize())
		window := NewWindow()
		window.Resize(windowSize)
		var (
			credit  Credit
			forward []notice
			back    []int64
			held    []int
			memory  int64
			asked   bool
		)
		size := nextSize()
		for taken, steps := 0, 0; taken < 200; steps++ {
			if steps > 100_000 {
				t.Fatalf("seed %d: stuck after %d messages", seed, taken)
			}
			readerWaits := false
			switch actor := random.IntN(4); {
			case actor == 0 && credit.Covers(size):
				credit.Spend(size)
				forward, size, asked = append(forward, notice{false, size}), nextSize(), false
			case actor == 0 && !asked:
				forward, asked = append(forward, notice{true, size}), true
			case actor == 1 && len(forward) > 0:
				if n := forward[0]; n.ready {
					window.Want(n.size)
				} else if window.Admit(n.size) {
					held, memory = append(held, n.size), memory+cost(n.size)
				} else {
					t.Fatalf("seed %d: a message with credit was refused", seed)
				}
				forward = forward[1:]
			case actor == 2 && len(back) > 0:
				if !credit.Raise(back[0]) {
					t.Fatalf("seed %d: a grant lowered the limit", seed)
				}
				back = back[1:]
			case actor == 3 && len(held) > 0:
				window.Free(held[0])
				held, memory, taken = held[1:], memory-cost(held[0]), taken+1
			case actor == 3:
				readerWaits = true
			}
			if limit, due := window.Grant(readerWaits); due {
				back = append(back, limit)
			}
			if len(held) > 1 && memory > max(windowSize, InitialCredit) {
				t.Fatalf("seed %d: %d bytes held in a window of %d", seed, memory, windowSize)
			}
		}
	}
}
