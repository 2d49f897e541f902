package limit

import (
	"maps"
	"time"
)

// The cap on a group's calls. The values come from plans against a real Neutron.
const (
	// maxCalls are in flight at once. That is a few more than Terraform sends by default, so such a run never meets the cap.
	maxCalls = 12
	// maxCapWait is how long a read waits for the cap. Then it goes all the same.
	maxCapWait = time.Second

	// Once the cap has made a crowd of reads share a call, the calls of the next crowdedFor leave callGap apart.
	// Otherwise the reads would go singly again, until they had slowed the cloud down enough to meet the cap.
	crowd      = 4
	crowdedFor = time.Second
	callGap    = 40 * time.Millisecond
)

// calls has the capped groups that have lately made one.
type calls map[GroupKey]groupCalls

type groupCalls struct {
	inFlight               int
	lastLeft, crowdedUntil time.Time
}

func (all calls) begin(g *Group, now time.Time) {
	c := all[g.Key]
	c.inFlight, c.lastLeft = c.inFlight+1, now
	all[g.Key] = c
}

func (all calls) end(g *Group) {
	c := all[g.Key]
	c.inFlight--
	if all[g.Key] = c; c.isIdle() {
		delete(all, g.Key)
	}
}

func (all calls) noteCrowd(g *Group, now time.Time) {
	c := all[g.Key]
	c.crowdedUntil = now.Add(crowdedFor)
	all[g.Key] = c
}

// nextAt is when a group's next call may leave, unless one ends before. That is no later than latest.
func (all calls) nextAt(g *Group, latest time.Time) time.Time {
	switch c := all[g.Key]; {
	case c.inFlight >= maxCalls:
		return latest
	case c.lastLeft.Before(c.crowdedUntil):
		return earlier(c.lastLeft.Add(callGap), latest)
	}
	return time.Time{}
}

func (all calls) sweep() {
	maps.DeleteFunc(all, func(_ GroupKey, c groupCalls) bool { return c.isIdle() })
}

func (c groupCalls) isIdle() bool { return c.inFlight == 0 && !time.Now().Before(c.crowdedUntil) }
