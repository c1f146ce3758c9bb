package pack

// scratch is the working memory that both directions need. It grows to what
// the batches call for, and never with the size of a value.
type scratch struct {
	stack    [][]int64
	taken    int
	interner interner
	// ids and earlier have an element for each row, lastAt for each id.
	ids, earlier []uint16
	lastAt       []int32
	// tokens and bits hold one sequence of numbers; text holds one piece.
	tokens, bits, text []byte
}

// resize gives *s the length n, with arbitrary contents.
func resize[T any](s *[]T, n int) []T {
	if cap(*s) < n {
		*s = make([]T, n, n+n/16)
	}
	*s = (*s)[:n]
	return *s
}

// take lends n words until the matching call of giveBack.
func (s *scratch) take(n int) []int64 {
	if s.taken == len(s.stack) {
		s.stack = append(s.stack, nil)
	}
	s.taken++
	return resize(&s.stack[s.taken-1], n)
}

func (s *scratch) giveBack() { s.taken-- }
