package launch

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/auth"
)

func TestARunWaitsForKeystonesAnswer(t *testing.T) {
	const never = time.Hour
	for _, test := range []struct {
		answer, signal, want time.Duration
		notices              int
	}{
		{answer: 0, signal: never, want: 0},
		{answer: 2 * time.Minute, signal: never, want: 2 * time.Minute, notices: 1},
		{answer: never, signal: never, want: auth.AnswerTime + noticeDelay, notices: 1},
		{answer: never, signal: 5 * time.Second, want: 5 * time.Second, notices: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, signals, notices := time.Now(), make(chan os.Signal, 1), 0
			defer time.AfterFunc(test.signal, func() { signals <- os.Interrupt }).Stop()
			shutDown(func(ctx context.Context) {
				select {
				case <-time.After(test.answer):
				case <-ctx.Done():
				}
			}, func() <-chan os.Signal { return signals }, func(string) { notices++ })
			if took := time.Since(start); took != test.want || notices != test.notices {
				t.Errorf("%+v: took %v, with %d notices", test, took, notices)
			}
		})
	}
}
