package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

const maxLabel = 100

// label makes text from a client or a cloud fit to keep and to show. The result shares no memory with a longer text.
func label(text string) string {
	if len(text) > maxLabel {
		text = strings.ToValidUTF8(text[:maxLabel], "") + "..."
	}
	return strings.Clone(printable(text))
}

// printable replaces what could steer a terminal, or turn the text around it.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsGraphic(c) {
			return c
		}
		return unicode.ReplacementChar
	}, text)
}

// count is "1 call" or "2 calls".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func say(w io.Writer, sentence string) {
	_, _ = fmt.Fprintln(w, "osproxy:", printable(sentence)) // there is nowhere else to tell
}
