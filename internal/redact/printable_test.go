package redact

import "testing"

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"böb's \"job\"": "böb's \"job\"",
		"a\r\nb\x1b[2J": `a\r\nb\x1b[2J`,
		"\u202eb\u009b": `\u202eb\u009b`,
		"half\xff":      "half\ufffd",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q is shown as %q, want %q", text, got, want)
		}
	}
}
