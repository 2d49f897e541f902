// Package links rewrites the links in an OpenStack JSON answer as it streams
// by. It finds them by position, and leaves every other byte as it was. It
// does not validate: a decoder would cost many times as much, and could not
// pass on what it fails to parse.
package links

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxLink is the longest link that is looked at, and so the most that Append leaves unread.
	MaxLink = 16 << 10
	// lookBack is how far before a value its key may begin. Any other value is data.
	lookBack = 128
)

// Mapper appends a link's replacement to dst, or reports that it has none.
// What it adds to the link must need no escaping in JSON.
type Mapper interface {
	AppendLink(dst, link []byte) ([]byte, bool)
}

type frame struct {
	at     position
	object bool
}

// Rewriter rewrites one document. It stops only at brackets and where a link
// can be, and looks back from there for the key.
type Rewriter struct {
	kind   Kind
	mapper Mapper

	open     [12]frame // the containers that may hold links; the first stands for the outside
	depth    int
	inData   int // containers open within data
	inString bool
	earlier  [lookBack]byte // the end of the chunks so far
}

// New returns a Rewriter at the start of a document.
func New(kind Kind, mapper Mapper) Rewriter {
	return Rewriter{kind: kind, mapper: mapper, open: [12]frame{{at: document}}}
}

// Append appends the next chunk, rewritten, to dst. Unless it is the last, the
// chunk may end in the middle of a link or an escape: that tail comes back as
// unread, and must begin the next chunk.
func (r *Rewriter) Append(dst, src []byte, last bool) (out, unread []byte) {
	copied, end := 0, len(src)
	for i := 0; i < end; i++ {
		within := r.open[r.depth]
		if i, r.inString = skip(src, i, r.inString, r.inData == 0 && within.object && within.at.mayHoldLink()); i == end {
			break
		}
		switch c := src[i]; {
		case c == '\\':
			if i++; i == end && !last {
				end--
			}
		case c == '"' && (r.inString || r.positionOf(src, i) != link):
			r.inString = !r.inString
		case c == '"':
			switch closing := closingQuote(src, i); {
			case closing < 0 && !last && end-i <= MaxLink:
				end = i
			case closing < 0 || closing-i > MaxLink:
				r.inString = true
			default:
				dst = r.appendLink(append(dst, src[copied:i+1]...), src[i:closing+1])
				copied, i = closing, closing
			}
		case r.inString:
		case c == '{' || c == '[':
			r.enter(src, i)
		case c == '|':
		case r.inData > 0:
			r.inData--
		case r.depth > 0:
			r.depth--
		}
	}
	r.earlier = r.before(src, end)
	return append(dst, src[copied:end]...), src[end:]
}

func (r *Rewriter) enter(src []byte, i int) {
	if r.inData == 0 && r.depth < len(r.open)-1 {
		if at := r.positionOf(src, i); at != data && at != link {
			r.depth++
			r.open[r.depth] = frame{at, src[i] == '{'}
			return
		}
	}
	r.inData++
}

// positionOf says what the value that begins at src[i] means.
func (r *Rewriter) positionOf(src []byte, i int) position {
	within := r.open[r.depth]
	if !within.object {
		return within.at
	}
	if i >= lookBack {
		return r.kind.child(within.at, keyAtEnd(src[i-lookBack:i]))
	}
	text := r.before(src, i)
	return r.kind.child(within.at, keyAtEnd(text[:]))
}

// before is the text just before src[i].
func (r *Rewriter) before(src []byte, i int) (text [lookBack]byte) {
	n := min(i, lookBack)
	copy(text[:], r.earlier[n:])
	copy(text[lookBack-n:], src[i-n:i])
	return text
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
