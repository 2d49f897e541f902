package limit

import (
	"math"
	"time"
)

// Rates are in requests a second.
const (
	firstRate  = 4.0
	lowestRate = 0.5

	// A throttled answer adds 1 to the pressure, and any other takes off the relief. At
	// first the pressure thus builds only while more than one answer in five is throttled.
	highPressure = 3.5
	firstRelief  = 0.25
	maxRelief    = 2.25

	// searchCut is the least share of its rate that a search ends with.
	searchCut = 0.7
	// margin is how far below the cloud's likely rate a cut aims.
	margin = 0.93
	// After a cut the rate grows by this share, times the square of the seconds since.
	growth = 0.015
	// floor is the share of the accepted average that no cut goes below.
	floor = 0.85
	// maxUselessCuts show that the throttling does not depend on the rate.
	maxUselessCuts = 3

	// averageOver is the time constant of the accepted average, in seconds.
	averageOver = 5.0
	// maxProbeInterval spaces the requests while the cloud throttles every one.
	maxProbeInterval = time.Second
)

// phase is how much is known of the cloud's rate.
type phase int

const (
	// unlimited: throttled answers are few. Sending those again costs less than slowing down.
	unlimited phase = iota
	// searching: the rate climbs fast, until the pressure is high again.
	searching
	// tracking: the rate stays near the cloud's. Each throttled answer cuts it, and it grows back.
	tracking
)

// estimate finds the cloud's rate from its answers, much as TCP finds a link's. It reads no clock.
type estimate struct {
	phase phase
	rate  float64

	pressure, relief float64
	average          movingAverage

	// The rate was last set at cutAt, to cutTo. Answers to earlier requests say nothing of it.
	cutAt time.Time
	cutTo float64
	// accepted counts the requests since then, and heldFor the seconds for which the rate has held them.
	accepted, heldFor float64
	// proven is the best rate that the cloud has lately accepted between two cuts.
	proven      float64
	uselessCuts int

	// The cloud has throttled everything that was sent from closedAt on, for closedFor.
	closedAt  time.Time
	closedFor time.Duration
}

// newEstimate sets no limit yet.
func newEstimate(now time.Time) estimate {
	return estimate{relief: firstRelief, average: movingAverage{began: now, at: now}}
}

// interval is the least time between two requests.
func (e *estimate) interval() time.Duration {
	if e.phase == unlimited {
		return 0
	}
	probe := min(e.closedFor/2, maxProbeInterval)
	return max(time.Duration(float64(time.Second)/e.rate), probe)
}

// accept notes an answer that is not throttling. The rate grows only while it holds requests.
func (e *estimate) accept(now, sent time.Time, held bool) {
	e.pressure = max(0, e.pressure-e.relief)
	e.average.add(now)
	if sent.After(e.closedAt) {
		e.closedAt, e.closedFor = time.Time{}, 0
	}
	if sent.Before(e.cutAt) {
		return
	}
	e.accepted++
	switch {
	case !held:
	case e.phase == searching:
		e.rate++
	case e.phase == tracking:
		e.heldFor += 1 / max(e.rate, firstRate) // slower at a low rate, where one refusal is a large share
		e.rate = e.cutTo * (1 + growth*e.heldFor*e.heldFor)
	}
}

// throttle notes a throttled answer.
func (e *estimate) throttle(now, sent time.Time) {
	if e.closedAt.IsZero() {
		e.closedAt = sent
	}
	e.closedFor = max(e.closedFor, sent.Sub(e.closedAt))
	if e.phase != unlimited && (sent.Before(e.cutAt) || e.accepted == 0) {
		return // the last cut has not had its effect yet
	}
	e.pressure++
	average := e.average.rate(now)
	switch {
	case e.phase == tracking:
		e.cut(now, sent)
	case e.pressure < highPressure+average/10: // among many answers, chance alone brings longer runs
	case e.phase == unlimited:
		e.set(now, searching, max(firstRate, average))
	default:
		e.set(now, tracking, max(e.likelyRate(sent), searchCut*e.rate))
	}
}

// cut lowers the rate, or lifts it if lowering has not helped.
func (e *estimate) cut(now, sent time.Time) {
	rate := max(e.likelyRate(sent), e.rate/2)
	lowest := max(floor*e.average.rate(now), lowestRate)
	switch {
	case rate <= lowest, e.rate < floor*e.proven:
		e.uselessCuts++
	case e.heldFor > 1:
		e.uselessCuts = 0
	}
	if e.uselessCuts < maxUselessCuts {
		e.proven = max(margin*e.proven, e.acceptedRate(sent))
		e.set(now, tracking, max(rate, lowest))
		return
	}
	// If the cloud has lowered its limit instead, the pressure will soon show that.
	e.proven, e.uselessCuts = 0, 0
	e.relief = min(3*e.relief, maxRelief)
	e.set(now, unlimited, 0)
}

// likelyRate lies between the rate that the cloud has accepted, and the one that it has now throttled.
func (e *estimate) likelyRate(throttled time.Time) float64 {
	return margin * math.Sqrt(e.acceptedRate(throttled)*e.rate)
}

// acceptedRate is for the time since the last cut.
func (e *estimate) acceptedRate(until time.Time) float64 {
	return min(e.accepted/until.Sub(e.cutAt).Seconds(), e.rate)
}

func (e *estimate) set(now time.Time, next phase, rate float64) {
	e.phase = next
	e.rate = rate
	e.cutAt, e.cutTo = now, e.rate
	e.pressure, e.accepted, e.heldFor = 0, 0, 0
}

// movingAverage is a rate of events, in which each counts for less as it ages.
type movingAverage struct {
	began, at time.Time
	count     float64
}

func (m *movingAverage) add(now time.Time) {
	m.count = m.count*decay(now.Sub(m.at)) + 1
	m.at = now
}

func (m *movingAverage) rate(now time.Time) float64 {
	// The extra second keeps a first burst from passing for a rate.
	seconds := averageOver * (1 - decay(now.Sub(m.began)+time.Second))
	return m.count * decay(now.Sub(m.at)) / seconds
}

func decay(age time.Duration) float64 { return math.Exp(-age.Seconds() / averageOver) }
