package codec

import (
	"bytes"
	"math"
)

// ParseDate reads 2006-01-02 or 2006/1/2, or a moment at midnight.
func ParseDate(text []byte) (int64, error) {
	days, rest, err := cutDate(text)
	if err != nil || len(rest) == 0 {
		return days, err
	}
	micros, _, err := ParseMoment(text)
	if err != nil {
		return 0, NotADate
	}
	if micros != days*Day {
		return 0, LosesTime
	}
	return days, nil
}

// ParseTime reads 15:04, 15:04:05 or 15:04:05.999999, with any sign and hours.
func ParseTime(text []byte) (int64, error) {
	negative, text := cutSign(text)
	micros, rest, err := cutClock(text)
	if err == nil && len(rest) > 0 {
		return 0, NotATime
	}
	if negative {
		micros = -micros
	}
	return micros, err
}

// ParseMoment reads a date, then perhaps a time after a space or T, then
// perhaps Z or an offset from UTC. With an offset, the result is in UTC.
func ParseMoment(text []byte) (micros int64, hasZone bool, err error) {
	days, text, err := cutDate(text)
	if err == NotADate {
		err = NotAMoment
	}
	if err != nil {
		return 0, false, err
	}
	var clock, offset int64
	if len(text) > 0 {
		if text[0] != ' ' && text[0]|0x20 != 't' {
			return 0, false, NotAMoment
		}
		if clock, text, err = cutClock(text[1:]); err == WouldRound {
			return 0, false, err
		}
		var ok bool
		if offset, ok = parseOffset(text); err != nil || clock > Day || !ok {
			return 0, false, NotAMoment
		}
	}
	if limit := int64(math.MaxInt64/Day - 2); days > limit || days < -limit {
		return 0, false, OutOfRange
	}
	return days*Day + clock - offset, len(text) > 0, nil
}

func cutDate(text []byte) (days int64, rest []byte, err error) {
	negative, text := cutSign(text)
	year, text := cutDigits(text)
	if len(year) < 4 || len(year) > 7 || len(text) == 0 || text[0] != '-' && text[0] != '/' {
		return 0, nil, NotADate
	}
	separator := text[0]
	month, text := cutDigits(text[1:])
	if len(month) == 0 || len(month) > 2 || len(text) == 0 || text[0] != separator {
		return 0, nil, NotADate
	}
	day, text := cutDigits(text[1:])
	if len(day) == 0 || len(day) > 2 {
		return 0, nil, NotADate
	}
	y, m, d := digitsValue(year), digitsValue(month), digitsValue(day)
	if negative {
		y = -y
	}
	if !DayExists(y, m, d) {
		return 0, nil, NoSuchDay
	}
	return Days(y, m, d), text, nil
}

func cutClock(text []byte) (micros int64, rest []byte, err error) {
	hours, text := cutDigits(text)
	minutes, text, ok := cutSixtieths(text)
	if len(hours) == 0 || len(hours) > 9 || !ok {
		return 0, nil, NotATime
	}
	seconds, text, ok := cutSixtieths(text)
	micros = (int64(digitsValue(hours))*3600 + minutes*60 + seconds) * Second
	if !ok || len(text) == 0 || text[0] != '.' {
		return micros, text, nil
	}
	fraction, text := cutDigits(text[1:])
	kept := min(len(fraction), 6)
	if kept == 0 {
		return 0, nil, NotATime
	}
	if len(bytes.TrimLeft(fraction[kept:], "0")) > 0 {
		return 0, nil, WouldRound
	}
	return micros + int64(digitsValue(fraction[:kept]))*pow10[6-kept], text, nil
}

// cutSixtieths reads :00 to :59.
func cutSixtieths(text []byte) (value int64, rest []byte, ok bool) {
	if len(text) < 3 || text[0] != ':' || text[1]-'0' > 5 || text[2]-'0' > 9 {
		return 0, text, false
	}
	return int64(text[1]-'0')*10 + int64(text[2]-'0'), text[3:], true
}

// parseOffset reads nothing, Z, UTC, +01, +0130, +01:30 or +01:30:15.
func parseOffset(text []byte) (micros int64, ok bool) {
	if len(text) > 1 && text[0] == ' ' {
		text = text[1:]
	}
	switch string(text) {
	case "", "Z", "z", "UTC":
		return 0, true
	}
	negative, unsigned := cutSign(text)
	digits, rest := cutDigits(unsigned)
	var minutes, seconds int64
	switch {
	case len(unsigned) == len(text):
		return 0, false
	case len(digits) == 4:
		minutes = int64(digitsValue(digits[2:]))
	case len(digits) == 2:
		minutes, rest, _ = cutSixtieths(rest)
		seconds, rest, _ = cutSixtieths(rest)
	default:
		return 0, false
	}
	hours := int64(digitsValue(digits[:2]))
	if micros = (hours*3600 + minutes*60 + seconds) * Second; negative {
		micros = -micros
	}
	return micros, len(rest) == 0 && hours < 24 && minutes < 60
}
