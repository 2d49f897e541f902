package links

import "bytes"

// marks finds the braces and backslashes of a chunk. It searches for each of the
// three by itself, which the processor does for many bytes at a time.
type marks struct {
	src []byte
	// The next of each, or len(src) if there is no more.
	opening, closing, backslash int
}

func newMarks(src []byte) marks { return marks{src: src, opening: -1, closing: -1, backslash: -1} }

// next returns the index of the first mark at or after from, or len(src).
func (m *marks) next(from int) int {
	if m.opening < from {
		m.opening = indexFrom(m.src, from, '{')
	}
	if m.closing < from {
		m.closing = indexFrom(m.src, from, '}')
	}
	if m.backslash < from {
		m.backslash = indexFrom(m.src, from, '\\')
	}
	return min(m.opening, m.closing, m.backslash)
}

// indexFrom finds c at or after src[from]. It returns len(src) for none.
func indexFrom(src []byte, from int, c byte) int {
	if n := bytes.IndexByte(src[from:], c); n >= 0 {
		return from + n
	}
	return len(src)
}

func hasOddQuotes(text []byte) bool { return len(text) > 0 && bytes.Count(text, []byte{'"'})%2 == 1 }

// closingQuote finds the end of the string that opens at src[opening], or len(src).
func closingQuote(src []byte, opening int) int {
	i := indexFrom(src, opening+1, '"')
	for i < len(src) && isEscaped(src, i) {
		i = indexFrom(src, i+1, '"')
	}
	return i
}

func isEscaped(src []byte, i int) bool {
	escaped := false
	for ; i > 0 && src[i-1] == '\\'; i-- {
		escaped = !escaped
	}
	return escaped
}

// cutLast removes c from the end of text, and any space after it.
func cutLast(text []byte, c byte) ([]byte, bool) {
	last := len(text) - 1
	for last >= 0 && text[last] <= ' ' {
		last--
	}
	if last < 0 || text[last] != c {
		return text, false
	}
	return text[:last], true
}

// keyAtEnd returns the key of text that ends in `"key":`, or nil.
func keyAtEnd(text []byte) []byte {
	text, hasColon := cutLast(text, ':')
	text, hasQuote := cutLast(text, '"')
	if !hasColon || !hasQuote {
		return nil
	}
	opening := bytes.LastIndexByte(text, '"')
	if opening < 1 || text[opening-1] == '\\' {
		return nil
	}
	return text[opening+1:]
}
