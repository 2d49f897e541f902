package links

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Eight bytes are looked at as one word. A mask has the high bit of each byte that matches.
const (
	ones  = 0x0101010101010101
	lows  = 0x7f * ones
	highs = 0x80 * ones
)

func matching(word uint64, c byte) uint64 {
	word ^= uint64(c) * ones
	return ^(word&lows + lows | word) & highs
}

// marksIn finds [ \ ] and { | }, which differ by one bit and follow one another.
func marksIn(word uint64) uint64 {
	folded := word&lows | 0x20*ones
	return (folded + (0x80-'{')*ones) &^ (folded + (0x80-'~')*ones) &^ word & highs
}

// skip finds the next mark at or after i, and whether it is within a string.
// With atLinks it also stops at a quote before an h, or at the very end. It returns len(src) for none.
func skip(src []byte, i int, inString, atLinks bool) (int, bool) {
	var quotes uint64 // of those passed, only the parity matters
	for ; i < len(src); i += 8 {
		window := src[i:]
		if len(window) < 9 {
			padded := [9]byte([]byte("hhhhhhhhh"))
			copy(padded[:], window)
			window = padded[:]
		}
		word := binary.LittleEndian.Uint64(window)
		found, quoted := marksIn(word), matching(word, '"')
		if atLinks {
			found |= quoted & matching(binary.LittleEndian.Uint64(window[1:])|0x20*ones, 'h')
		}
		if found != 0 {
			quotes ^= quoted & (found&-found - 1)
			i += bits.TrailingZeros64(found) / 8
			break
		}
		quotes ^= quoted
	}
	// Adding up the eight bits puts their parity in the top byte.
	return min(i, len(src)), inString != (quotes>>7*ones>>56&1 == 1)
}

// closingQuote finds the end of the string that opens at src[opening], or -1.
func closingQuote(src []byte, opening int) int {
	for i := opening + 1; ; i++ {
		n := bytes.IndexByte(src[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		escaped := false
		for j := i - 1; src[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// keyAtEnd returns the key of text that ends in `"key":`, or nil.
func keyAtEnd(text []byte) []byte {
	for _, want := range [...]byte{':', '"'} {
		last := len(text) - 1
		for last >= 0 && text[last] <= ' ' {
			last--
		}
		if last < 0 || text[last] != want {
			return nil
		}
		text = text[:last]
	}
	opening := bytes.LastIndexByte(text, '"')
	if opening < 1 || text[opening-1] == '\\' {
		return nil
	}
	return text[opening+1:]
}
