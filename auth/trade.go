package auth

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
)

// trade exchanges an unscoped token for the one that the client asked for.
func (f *flow) trade(ctx context.Context, token string) (*keystone.Answer, error) {
	request := f.login.Trade(token)
	request.Once = true // so that a 429 is seen here
	for {
		answer, err := f.keystone(ctx, request)
		if err == nil && answer.Succeeded() {
			f.noteAddress(ctx)
		}
		if err != nil || !answer.Throttled() {
			return answer, err
		}
		f.guard.records.note(ctx, f.key, func(r *lockout.Record, now time.Time) { r.Throttled = now })
		if !f.outwait(ctx, answer) {
			return answer, nil
		}
	}
}

// isTurnedDown reports whether a trade was refused for its token or its scope.
func isTurnedDown(traded *keystone.Answer) bool {
	return traded != nil && traded.Status/100 == 4 && !traded.Throttled()
}

// noteAddress makes the client's address known, which only its own attempt would have done.
func (f *flow) noteAddress(ctx context.Context) {
	spelling, address := f.login.Spelling, f.login.Client.Address
	if !f.ruled.knownAddress {
		f.ruled = f.locate(ctx) // the proof may have linked an id to its name
		f.guard.records.note(ctx, f.key, func(r *lockout.Record, _ time.Time) { r.AddAddress(spelling, address) })
	}
	if f.ruled.user.ID != "" {
		f.guard.regulars.Set(regular{address, spelling}, f.ruled.user)
	}
}

// witnessMayServe looks at the record again, since an answer that was lost may have taken minutes.
func (f *flow) witnessMayServe(ctx context.Context) bool {
	try := f.newTry()
	try.Release = f.try.Release
	return try.Witness && f.ask(ctx, func(_ lockout.Policy, r *lockout.Record, _ time.Time, _ bool) lockout.Decision {
		if r.MayTrade(try) {
			return lockout.Decision{Action: lockout.Trade}
		}
		return lockout.Decision{}
	}).Action == lockout.Trade
}

// tradeWitness tries the witness, which a login does only once.
func (f *flow) tradeWitness(ctx context.Context, ifTurnedDown step) step {
	token := f.witness.token
	f.witness = nil
	traded, err := f.trade(ctx, token)
	if isTurnedDown(traded) {
		return ifTurnedDown
	}
	return f.finish(traded, err)
}
