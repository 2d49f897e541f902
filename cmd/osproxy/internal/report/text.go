package report

import (
	"fmt"
	"strings"

	"github.com/osproxy/osproxy/internal/redact"
)

const maxLabel = 100

// label makes text from a client or a cloud fit to keep and to show. The result shares no memory with a longer text.
func label(text string) string { return cut(text, maxLabel) }

func cut(text string, length int) string {
	if len(text) > length {
		text = strings.ToValidUTF8(text[:length], "") + "..."
	}
	return strings.Clone(redact.Printable(text))
}

// count is "1 call" or "2 calls".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
