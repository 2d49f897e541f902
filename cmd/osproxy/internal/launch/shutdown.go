package launch

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/osproxy/osproxy/auth"
)

// noticeDelay is how long a run may take to end before it says why.
const noticeDelay = time.Second

// shutDown lets a login whose client has gone get its answer, or it would count as a
// failure. It says so if that takes a while, and from then on a signal ends the wait.
func shutDown(shutdown func(context.Context), nextSignal func() <-chan os.Signal, warn func(string)) {
	ctx, cancel := context.WithTimeout(context.Background(), auth.AnswerTime+noticeDelay)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		shutdown(ctx)
	}()
	select {
	case <-done:
		return
	case <-time.After(noticeDelay):
	}
	signals := nextSignal()
	warn(fmt.Sprintf("waiting up to %.0f minutes for Keystone's answer to a login. Ctrl-C ends the wait, and the login then counts as a failed one",
		auth.AnswerTime.Minutes()))
	select {
	case <-done:
	case <-signals:
		cancel()
		<-done
	}
}
