package codec

// Lengths of time, in the microseconds that words count.
const (
	Second = 1_000_000
	Day    = 86_400 * Second
)

// The arithmetic counts 400-year eras of years that start on 1 March, which
// puts each leap day last. The time package is several times slower.
const (
	daysPerEra     = 146_097
	daysBefore1970 = 719_468 // from 0000-03-01
)

// Days returns the Date word for a day that exists. Year 0 is 1 BC.
func Days(year, month, day int) int64 {
	if month <= 2 {
		year, month = year-1, month+12
	}
	era, yearOfEra := floorDivide(int64(year), 400)
	dayOfYear := int64((153*(month-3)+2)/5 + day - 1)
	return era*daysPerEra + yearOfEra*365 + yearOfEra/4 - yearOfEra/100 + dayOfYear - daysBefore1970
}

// Civil is the inverse of Days.
func Civil(days int64) (year, month, day int) {
	era, rest := floorDivide(days+daysBefore1970, daysPerEra)
	dayOfEra := uint32(rest)
	yearOfEra := (dayOfEra - dayOfEra/1460 + dayOfEra/36_524 - dayOfEra/146_096) / 365
	dayOfYear := dayOfEra - (365*yearOfEra + yearOfEra/4 - yearOfEra/100)
	sinceMarch := (5*dayOfYear + 2) / 153
	year, month, day = int(era*400)+int(yearOfEra), int(sinceMarch)+3, int(dayOfYear-(153*sinceMarch+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DayExists reports whether the calendar has that day.
func DayExists(year, month, day int) bool {
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return day <= 29
	}
	return day <= int([...]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1])
}

// SplitDay splits a Timestamp or Instant word into a Date and a Time word.
func SplitDay(micros int64) (days, timeOfDay int64) { return floorDivide(micros, Day) }

func floorDivide(n, divisor int64) (quotient, remainder int64) {
	quotient, remainder = n/divisor, n%divisor
	if remainder < 0 {
		return quotient - 1, remainder + divisor
	}
	return quotient, remainder
}
