package mysql

import "github.com/penstock/penstock/codec"

// moment is a date and time as the server has it: any part may be zero.
type moment struct {
	year, month, day int
	clock            int64 // microseconds
}

// The binary forms leave out the parts at their end that are zero.
//
//	moment:   year(2) month day clock
//	duration: negative days(4) clock
//	clock:    hour minute second microseconds(4)

func parseMoment(data []byte) moment {
	if len(data) < 4 {
		return moment{}
	}
	return moment{int(le.Uint16(data)), int(data[2]), int(data[3]), parseClock(data[4:])}
}

func parseDuration(data []byte) int64 {
	if len(data) < 5 {
		return 0
	}
	micros := int64(le.Uint32(data[1:]))*codec.Day + parseClock(data[5:])
	if data[0] != 0 {
		return -micros
	}
	return micros
}

func parseClock(data []byte) (micros int64) {
	if len(data) >= 3 {
		micros = (int64(data[0])*3600 + int64(data[1])*60 + int64(data[2])) * codec.Second
	}
	if len(data) >= 7 {
		micros += int64(le.Uint32(data[3:]))
	}
	return micros
}

// appendBinary appends the binary form, after its length.
func (m moment) appendBinary(dst []byte) []byte {
	if m.clock == 0 {
		return append(dst, 4, byte(m.year), byte(m.year>>8), byte(m.month), byte(m.day))
	}
	return appendClock(append(dst, 11, byte(m.year), byte(m.year>>8), byte(m.month), byte(m.day)), m.clock)
}

func appendDuration(dst []byte, micros int64) []byte {
	var negative byte
	if micros < 0 {
		negative, micros = 1, -micros
	}
	return appendClock(le.AppendUint32(append(dst, 12, negative), uint32(micros/codec.Day)), micros%codec.Day)
}

func appendClock(dst []byte, micros int64) []byte {
	seconds := uint32(micros / codec.Second)
	return le.AppendUint32(append(dst, byte(seconds/3600), byte(seconds/60%60), byte(seconds%60)), uint32(micros%codec.Second))
}

func (m moment) appendText(dst []byte, dateOnly bool) []byte {
	digit := func(n int) byte { return '0' + byte(n%10) }
	dst = append(dst, digit(m.year/1000), digit(m.year/100), digit(m.year/10), digit(m.year),
		'-', digit(m.month/10), digit(m.month), '-', digit(m.day/10), digit(m.day))
	if dateOnly {
		return dst
	}
	return codec.AppendTime(append(dst, ' '), m.clock%codec.Day)
}

// parseZeroMoment reads the text of a date with a zero part, as in 2018-06-00.
func parseZeroMoment(text []byte) (m moment, ok bool) {
	const shape = "0000-00-00"
	if len(text) < len(shape) {
		return m, false
	}
	digits := 0
	for i, c := range text[:len(shape)] {
		if shape[i] == '0' && c-'0' <= 9 {
			digits = digits*10 + int(c-'0')
		} else if c != shape[i] {
			return m, false
		}
	}
	m = moment{year: digits / 10000, month: digits / 100 % 100, day: digits % 100}
	if clock := text[len(shape):]; len(clock) > 0 {
		var err error
		if m.clock, err = codec.ParseTime(clock[1:]); err != nil || clock[0] != ' ' || m.clock < 0 || m.clock >= codec.Day {
			return m, false
		}
	}
	return m, (m.year == 0 || m.month == 0 || m.day == 0) && m.month <= 12 && m.day <= 31
}
