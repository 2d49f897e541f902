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

// Rewriter rewrites one document. It stops only at braces and where a link can
// be, and looks back from there for the key.
type Rewriter struct {
	kind   Kind
	mapper Mapper

	open       [maxDepth + 1]position // of the open objects that are not data; the first is the outside
	depth      int
	inData     int      // objects open within data
	lastClosed position // of the object that ended last

	inString bool
	inEscape bool           // the last chunk ended in a backslash
	earlier  [lookBack]byte // the end of the chunks so far
	joined   [lookBack]byte // room for before's result
}

// New returns a Rewriter at the start of a document.
func New(kind Kind, mapper Mapper) Rewriter { return Rewriter{kind: kind, mapper: mapper} }

// MayContainURL is a quick test of a whole document. If it fails, no absolute link is in there.
func MayContainURL(document []byte) bool {
	return bytes.Contains(document, []byte("//")) || bytes.IndexByte(document, '\\') >= 0
}

// Append appends the next chunk, rewritten, to dst. Unless it is the last, the
// chunk may end in the middle of a link: that tail comes back as unread, and
// must begin the next chunk.
func (r *Rewriter) Append(dst, src []byte, last bool) (out, unread []byte) {
	marks := newMarks(src)
	copied, i := 0, 0
	if r.inEscape {
		i++
	}
	for ; i < len(src); i++ {
		i = r.skip(src, i, marks.next(i))
		if i == len(src) {
			break
		}
		switch c := src[i]; {
		case c == '\\':
			i++
		case c == '"': // it opens a link
			closing := closingQuote(src, i)
			isCut := closing == len(src)
			if closing-i > MaxLink || isCut && last {
				r.inString = true
				continue
			}
			if isCut {
				r.endChunk(src[:i], false)
				return append(dst, src[copied:i]...), src[i:]
			}
			dst = append(dst, src[copied:i+1]...)
			dst = r.appendLink(dst, src[i:closing+1])
			copied, i = closing, closing
		case r.inString:
		case c == '{':
			r.enter(src, i)
		case c == '}':
			r.leave()
		}
	}
	r.endChunk(src, i > len(src))
	return append(dst, src[copied:]...), nil
}

func (r *Rewriter) endChunk(read []byte, inEscape bool) {
	r.earlier, r.inEscape = r.joinEarlier(read), inEscape
}

// skip passes src[from:mark], which has no brace and no backslash, and keeps track
// of strings. It returns mark, or sooner the index of the quote that opens a link.
func (r *Rewriter) skip(src []byte, from, mark int) int {
	if r.inData > 0 || !r.open[r.depth].mayHaveLink() {
		r.inString = r.inString != hasOddQuotes(src[from:mark])
		return mark
	}
	for i := from; i < mark; i++ {
		if src[i] != '"' {
			continue
		}
		if !r.inString && r.opensLink(src, i) {
			return i
		}
		r.inString = !r.inString
	}
	return mark
}

func (r *Rewriter) opensLink(src []byte, i int) bool {
	mayBeAbsolute := i+1 == len(src) || src[i+1] == 'h' || src[i+1] == 'H'
	return (mayBeAbsolute || r.kind.Versions) && r.positionAfter(r.before(src, i)) == link
}

// AtCatalog reports whether the next chunk would begin with a token's catalog.
// The caller may then leave that whole value out.
func (r *Rewriter) AtCatalog() bool {
	return !r.inString && r.inData == 0 && r.positionAfter(r.earlier[:]) == services
}

func (r *Rewriter) enter(src []byte, i int) {
	at := data
	if r.inData == 0 {
		at = r.objectPosition(r.before(src, i))
	}
	if at == data || at == link || r.depth == maxDepth {
		r.inData++
		return
	}
	r.depth++
	r.open[r.depth] = at
}

func (r *Rewriter) leave() {
	switch {
	case r.inData > 0:
		r.inData--
		r.lastClosed = data
	case r.depth > 0:
		r.lastClosed = r.open[r.depth]
		r.depth--
	}
}

// objectPosition says what the object after text means. In an array it means what the array
// does, or the object before it. In arrays that are nested or mixed, it is data.
func (r *Rewriter) objectPosition(text []byte) position {
	if r.depth == 0 {
		return document
	}
	if text, isLater := cutLast(text, ','); isLater {
		if _, followsObject := cutLast(text, '}'); followsObject {
			return r.lastClosed
		}
		return data
	}
	text, _ = cutLast(text, '[')
	return r.positionAfter(text)
}

// positionAfter says what the value after text means, by the key that text ends in.
func (r *Rewriter) positionAfter(text []byte) position {
	return r.kind.child(r.open[r.depth], keyAtEnd(text))
}

// before is the text just before src[i].
func (r *Rewriter) before(src []byte, i int) []byte {
	if i >= lookBack {
		return src[i-lookBack : i]
	}
	r.joined = r.joinEarlier(src[:i])
	return r.joined[:]
}

// joinEarlier returns the end of the earlier chunks and text together.
func (r *Rewriter) joinEarlier(text []byte) (joined [lookBack]byte) {
	n := min(len(text), lookBack)
	copy(joined[:], r.earlier[n:])
	copy(joined[lookBack-n:], text[len(text)-n:])
	return joined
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
