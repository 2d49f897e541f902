package report

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/redact"
)

// NewLogHandler returns a handler that writes each record as a sentence, for a person at a terminal:
//
//	osproxy: warning: cannot keep a kubeconfig: the disk is full (cluster web)
func NewLogHandler(w io.Writer, level slog.Leveler) slog.Handler {
	return sentences{out: w, level: level}
}

// NewJSONHandler returns slog's, but spells out the control characters that JSON allows.
func NewJSONHandler(w io.Writer, level slog.Leveler) slog.Handler {
	return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch attr.Value.Any().(type) {
		case string, error:
			return slog.String(attr.Key, redact.Printable(attr.Value.String()))
		}
		return attr
	}})
}

// newLogger takes a run's own messages, which --log-level does not hide.
func newLogger(o Options) *slog.Logger {
	level := slog.LevelInfo
	if o.Quiet {
		level = slog.LevelWarn
	}
	if o.JSON {
		return slog.New(NewJSONHandler(o.Stderr, level))
	}
	return slog.New(NewLogHandler(o.Stderr, level))
}

type sentences struct {
	out   io.Writer
	level slog.Leveler
	attrs []slog.Attr
}

func (s sentences) Enabled(_ context.Context, level slog.Level) bool { return level >= s.level.Level() }

func (s sentences) WithAttrs(attrs []slog.Attr) slog.Handler {
	s.attrs = slices.Concat(s.attrs, attrs)
	return s
}

// WithGroup changes nothing, since a sentence has no use for nested names.
func (s sentences) WithGroup(string) slog.Handler { return s }

func (s sentences) Handle(_ context.Context, record slog.Record) error {
	sentence := strings.TrimPrefix(record.Message, "audit: ")
	var details []string
	for _, attr := range slices.AppendSeq(slices.Clone(s.attrs), record.Attrs) {
		switch value := attr.Value.Resolve().String(); {
		case value == "" || attr.Key == "address": // every client of a run is on this machine
		case attr.Key == "outcome" && sentence == "login answered locally" && !strings.HasPrefix(value, "would be"):
			return nil // tellOfHold gives the remedy, and the closing line the count
		case attr.Key == "error" || attr.Key == "cause":
			sentence += ": " + value
		default:
			details = append(details, strings.ReplaceAll(attr.Key, "_", " ")+" "+value)
		}
	}
	if details != nil {
		sentence += " (" + strings.Join(details, ", ") + ")"
	}
	switch {
	case record.Level >= slog.LevelError:
		sentence = "error: " + sentence
	case record.Level >= slog.LevelWarn:
		sentence = "warning: " + sentence
	}
	_, err := fmt.Fprintln(s.out, "osproxy:", redact.Printable(sentence))
	return err
}
