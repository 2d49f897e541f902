// Package links rewrites the links in an OpenStack JSON answer as it streams
// by. It finds them by position, and leaves every other byte as it was. It
// does not validate: a decoder would cost several times as much, and could not
// pass on what it fails to parse.
package links

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxLink is the longest link or key that is looked at, and so the most that Append leaves unread.
const MaxLink = 16 << 10

// Mapper appends a link's replacement to dst, or reports that it has none.
// What it adds to the link must need no escaping in JSON.
type Mapper interface {
	AppendLink(dst, link []byte) ([]byte, bool)
}

type frame struct {
	at     position
	object bool
}

// Rewriter rewrites one document.
type Rewriter struct {
	kind   Kind
	mapper Mapper

	open     [12]frame // the containers that may hold links; the first stands for the outside
	depth    int
	inData   int      // containers open within data
	next     position // of the value to come
	wantKey  bool
	inString bool // the last chunk ended inside a string that is of no interest
}

// New returns a Rewriter at the start of a document.
func New(kind Kind, mapper Mapper) Rewriter {
	return Rewriter{kind: kind, mapper: mapper, next: document}
}

// Append appends the next chunk, rewritten, to dst. Unless it is the last, the
// chunk may end in the middle of a link: that tail comes back as unread, and
// must begin the next chunk.
func (r *Rewriter) Append(dst, src []byte, last bool) (out, unread []byte) {
	copied, i := 0, 0
	if r.inString {
		if i = closingQuote(src, 0) + 1; i == 0 {
			return r.pause(dst, src, 0, last)
		}
		r.inString = false
	}
	for ; i < len(src); i++ {
		switch c := src[i]; c {
		case '"':
			start := i + 1
			wanted := r.inData == 0 && (r.wantKey || r.next == link)
			if i = closingQuote(src, start); i < 0 {
				if wanted && !last && len(src)-start < MaxLink {
					return append(dst, src[copied:start-1]...), src[start-1:]
				}
				r.passString()
				return r.pause(append(dst, src[copied:start]...), src, start, last)
			}
			switch {
			case !wanted:
			case i-start >= MaxLink:
				r.passString()
			case r.wantKey:
				r.next, r.wantKey = r.kind.child(r.open[r.depth].at, src[start:i]), false
			case i > start && src[start]|0x20 == 'h':
				dst, copied = r.appendLink(append(dst, src[copied:start]...), src[start-1:i+1]), i
			}
		case '{', '[':
			if r.inData > 0 || r.next == data || r.next == link || r.depth == len(r.open)-1 {
				r.inData++
				continue
			}
			r.depth++
			r.open[r.depth], r.wantKey = frame{r.next, c == '{'}, c == '{'
		case '}', ']':
			if r.inData > 0 {
				r.inData--
			} else if r.depth > 0 {
				r.depth--
				r.next, r.wantKey = data, false
			}
		case ',':
			if r.inData == 0 {
				r.next, r.wantKey = r.open[r.depth].at, r.open[r.depth].object
			}
		}
	}
	return append(dst, src[copied:]...), nil
}

// passString gives up on a string. If it was a key, its value is data.
func (r *Rewriter) passString() {
	if r.inData == 0 && r.wantKey {
		r.next, r.wantKey = data, false
	}
}

// pause ends a chunk inside a string, keeping back a backslash whose escape is yet to come.
func (r *Rewriter) pause(dst, src []byte, start int, last bool) (out, unread []byte) {
	r.inString = true
	end := len(src)
	if !last && escaped(src, start, end) {
		end--
	}
	return append(dst, src[start:end]...), src[end:]
}

// appendLink appends the inside of a quoted string, mapped if it is a known link.
func (r *Rewriter) appendLink(dst, quoted []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if mapped, ok := r.mapper.AppendLink(dst, text); ok {
		return mapped
	}
	// Some encoders write https:\/\/.
	if bytes.IndexByte(text, '\\') >= 0 {
		if plain, err := jsontext.AppendUnquote(nil, quoted); err == nil {
			if mapped, ok := r.mapper.AppendLink(nil, plain); ok {
				requoted, _ := jsontext.AppendQuote(nil, mapped) // it was valid UTF-8 a moment ago
				return append(dst, requoted[1:len(requoted)-1]...)
			}
		}
	}
	return append(dst, text...)
}

// closingQuote finds the end of the string whose text begins at start, or -1.
func closingQuote(src []byte, start int) int {
	for i := start; ; i++ {
		n := bytes.IndexByte(src[i:], '"')
		if n < 0 {
			return -1
		}
		if i += n; !escaped(src, start, i) {
			return i
		}
	}
}

// escaped reports whether an odd run of backslashes comes before src[i].
func escaped(src []byte, start, i int) (odd bool) {
	for ; i > start && src[i-1] == '\\'; i-- {
		odd = !odd
	}
	return odd
}
