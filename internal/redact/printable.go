package redact

import (
	"strconv"
	"strings"
)

// Printable spells out, as \n or \x1b, whatever could steer a terminal or turn the text around it.
func Printable(text string) string {
	var shown strings.Builder
	for _, c := range text {
		if strconv.IsGraphic(c) {
			shown.WriteRune(c)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return shown.String()
}
