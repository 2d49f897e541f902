package limit

import (
	"math"
	"time"
)

// Rates are in requests a second. The values come from simulated buckets, windows and random throttling.
const (
	firstRate  = 4.0
	lowestRate = 0.5

	// A throttled answer adds 1 to the pressure, and any other takes off the relief. At
	// first the pressure thus builds only while more than one answer in five is throttled.
	highPressure = 3.5
	firstRelief  = 0.25
	maxRelief    = 2.25
	// In a stream's first second, an answer that names no delay adds less. It costs
	// the client little, and the average is not yet a rate to start from.
	warmUp, warmUpPressure = time.Second, 0.33
	// During a search, one that names a delay adds more, since each stalls a client.
	delayPressure = 4.0

	// margin is how far below the cloud's likely rate a cut aims. It aims lower after a delay, as the next would stall a client too.
	margin, marginAfterDelay = 0.93, 0.88
	// No cut goes below these shares: of the rate that ended a search, of any
	// other rate, and of what the cloud has accepted on average.
	searchFloor, cutFloor, averageFloor = 0.7, 0.6, 0.85
	// settleTime lets the cloud's window lose the requests from before a cut.
	settleTime = 500 * time.Millisecond
	// After a cut the rate grows by this share, times the square of the seconds since.
	growth = 0.015

	// A cut is early if the last lasted no more than so many seconds, or so many requests.
	earlySeconds, earlyRequests = 1, 6
	// maxEarlyCuts show that the throttling does not depend on the rate.
	maxEarlyCuts = 4

	// averageOver is the time constant of the averages, in seconds.
	averageOver = 5.0
	// averageAtLeast, added to the time so far, keeps a first burst from passing for a rate.
	averageAtLeast = 200 * time.Millisecond
	// maxClosedInterval spaces the requests while the cloud throttles every one.
	maxClosedInterval = time.Second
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

	pressure, relief                  float64
	acceptedAverage, throttledAverage movingAverage

	// The rate was last set at cutAt, to cutTo. Answers to earlier requests say nothing of it.
	cutAt time.Time
	cutTo float64
	// accepted counts the requests since then, and pacedFor the seconds for which the rate has made them wait.
	accepted, pacedFor float64
	earlyCuts          float64

	// The cloud has throttled everything that was sent from closedAt on, for closedFor.
	closedAt  time.Time
	closedFor time.Duration
}

// newEstimate sets no limit yet.
func newEstimate(now time.Time) estimate {
	empty := movingAverage{began: now, at: now}
	return estimate{relief: firstRelief, acceptedAverage: empty, throttledAverage: empty}
}

// interval is the least time between two requests.
func (e *estimate) interval() time.Duration {
	if e.phase == unlimited {
		return 0
	}
	return max(time.Duration(float64(time.Second)/e.rate), min(e.closedFor, maxClosedInterval))
}

// accept notes an answer that is not throttling. The rate grows only while requests wait for it.
func (e *estimate) accept(now, sent time.Time, paced bool) {
	e.pressure = max(0, e.pressure-e.relief)
	e.acceptedAverage.add(now)
	if sent.After(e.closedAt) {
		e.closedAt, e.closedFor = time.Time{}, 0
	}
	if sent.Before(e.cutAt) {
		return
	}
	e.accepted++
	switch {
	case !paced:
	case e.phase == searching && e.pressure < 1:
		e.rate++
	case e.phase == tracking:
		e.pacedFor += 1 / max(e.rate, firstRate) // slower at a low rate, where one refusal is a large share
		e.rate = e.cutTo * (1 + growth*e.pacedFor*e.pacedFor)
	}
}

// throttle notes a throttled answer. delayed says that it named a delay, and
// shared that other requests may be drawing on the same limit.
func (e *estimate) throttle(now, sent time.Time, delayed, shared bool) {
	e.throttledAverage.add(now)
	if e.closedAt.IsZero() {
		e.closedAt = sent
	}
	e.closedFor = max(e.closedFor, sent.Sub(e.closedAt))
	// Until the cloud accepts a request at the new rate, it is still refusing the old one.
	newRateTried := e.accepted > 0 && sent.After(e.cutAt)
	// Chance alone brings longer runs where answers are many, or often throttled.
	average := e.acceptedAverage.rate(now)
	high := highPressure * math.Sqrt(e.relief/firstRelief)
	switch {
	case e.phase == unlimited:
		e.pressure += e.pressureOf(now, delayed)
		if e.pressure >= high+average/10 {
			e.set(now, searching, max(firstRate, average))
		}
	case e.phase == searching && newRateTried:
		e.pressure += e.pressureOf(now, delayed)
		if e.pressure >= high+average/30 {
			e.set(now, tracking, max(e.likelyRate(sent, delayed), searchFloor*e.rate))
		}
	case e.phase == tracking && newRateTried && sent.Sub(e.cutAt) >= settleTime:
		e.cut(now, sent, delayed, shared)
	}
}

// pressureOf is what a throttled answer adds to the pressure.
func (e *estimate) pressureOf(now time.Time, delayed bool) float64 {
	switch {
	case e.phase == searching && delayed:
		return delayPressure
	case e.phase == unlimited && !delayed && now.Sub(e.acceptedAverage.began) < warmUp:
		return warmUpPressure
	}
	return 1
}

// cut lowers the rate, or lifts it if lowering has not helped.
func (e *estimate) cut(now, sent time.Time, delayed, shared bool) {
	if e.pacedFor <= earlySeconds || e.accepted <= earlyRequests {
		e.earlyCuts++
	} else {
		e.earlyCuts = max(0, e.earlyCuts-0.5)
	}
	average := e.acceptedAverage.rate(now)
	enough := float64(maxEarlyCuts)
	if shared {
		enough *= 3 // the others' requests make a true limit look like chance
	}
	if e.earlyCuts < enough {
		e.set(now, tracking, max(e.likelyRate(sent, delayed), cutFloor*e.rate, averageFloor*average, lowestRate))
		return
	}
	// Put up with several times this much throttling. If the cloud has
	// lowered its limit instead, the pressure will soon show that.
	throttledPerAccepted := e.throttledAverage.rate(now) / average
	*e = newEstimate(now) // the averages only show how far it had slowed down
	e.relief = min(max(5*throttledPerAccepted, firstRelief), maxRelief)
}

// likelyRate lies between the rate that the cloud has accepted since the last cut, and the one that it has now throttled.
func (e *estimate) likelyRate(throttled time.Time, delayed bool) float64 {
	accepted := min(e.accepted/throttled.Sub(e.cutAt).Seconds(), e.rate)
	between := math.Sqrt(accepted * e.rate)
	if delayed {
		return marginAfterDelay * between
	}
	return margin * between
}

func (e *estimate) set(now time.Time, next phase, rate float64) {
	e.phase, e.rate = next, rate
	e.cutAt, e.cutTo = now, rate
	e.pressure, e.accepted, e.pacedFor = 0, 0, 0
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
	seconds := averageOver * (1 - decay(now.Sub(m.began)+averageAtLeast))
	return m.count * decay(now.Sub(m.at)) / seconds
}

func decay(age time.Duration) float64 { return math.Exp(-age.Seconds() / averageOver) }
