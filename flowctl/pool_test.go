package flowctl

import "testing"

func TestSizeClasses(t *testing.T) {
	last := 0
	for class := range classCount {
		size := last + 1
		index, capacity := sizeClass(size)
		if top, _ := sizeClass(capacity); index != class || top != class {
			t.Fatalf("sizes %d to %d are in classes %d to %d, want %d", size, capacity, index, top, class)
		}
		if capacity < size || capacity > max(size+size/4, smallestClass) {
			t.Fatalf("%d bytes take %d", size, capacity)
		}
		last = capacity
	}
	if last != largestClass {
		t.Fatalf("the classes end at %d", last)
	}
}

func TestGetAndPutKeepCount(t *testing.T) {
	before := Outstanding()
	for _, size := range []int{0, 1, 257, 100_000, largestClass, largestClass + 1} {
		buf := Get(size)
		if len(buf.B) != size || cap(buf.B) != Capacity(size) || Outstanding() != before+1 {
			t.Fatalf("Get(%d): length %d, capacity %d, %d outstanding", size, len(buf.B), cap(buf.B), Outstanding()-before)
		}
		Put(buf)
	}
	if Outstanding() != before {
		t.Fatal("Put lost count")
	}
}

func TestPoolKeepsBuffersThatComeBackEmpty(t *testing.T) {
	cycle := func() {
		buf := Get(5000)
		buf.B = buf.B[:0]
		Put(buf)
	}
	for range 50_000 { // past bytebufferpool's first calibration
		cycle()
	}
	if got := testing.AllocsPerRun(1000, cycle); got != 0 {
		t.Fatalf("%v allocations for each Get", got)
	}
}
