package codec

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestCalendarAgreesWithTimePackage(t *testing.T) {
	check := func(days int64) {
		year, month, day := time.Unix(days*86_400, 0).UTC().Date()
		if y, m, d := Civil(days); y != year || m != int(month) || d != day {
			t.Fatalf("Civil(%d) = %d-%d-%d, want %d-%d-%d", days, y, m, d, year, month, day)
		}
		if got := Days(year, int(month), day); got != days {
			t.Fatalf("Days(%d, %d, %d) = %d, want %d", year, month, day, got, days)
		}
	}
	for days := Days(-401, 1, 1); days < Days(2401, 1, 1); days++ {
		check(days)
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 10_000 {
		check(int64(int32(r.Uint32())))
	}
	check(math.MinInt32)
	check(math.MaxInt32)
}

func TestDayExists(t *testing.T) {
	for _, year := range []int{-400, -100, -4, -1, 0, 1900, 2000, 2023, 2024} {
		for month := range 14 {
			for day := range 33 {
				y, m, d := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Date()
				if want := y == year && int(m) == month && d == day; DayExists(year, month, day) != want {
					t.Errorf("DayExists(%d, %d, %d) is not %v", year, month, day, want)
				}
			}
		}
	}
}

func TestSplitDay(t *testing.T) {
	for micros, want := range map[int64][2]int64{0: {0, 0}, -1: {-1, Day - 1}, -Day: {-1, 0}, Day + 5: {1, 5}} {
		if days, clock := SplitDay(micros); [2]int64{days, clock} != want {
			t.Errorf("SplitDay(%d) = %d, %d, want %v", micros, days, clock, want)
		}
	}
}
