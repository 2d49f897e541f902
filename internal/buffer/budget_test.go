package buffer

import (
	"strconv"
	"testing"
)

// fill reserves in steps until it is refused.
func fill(budget *Budget, address string) *Reservation {
	reservation := new(budget.For(address))
	for reservation.Grow(64 << 10) {
		continue
	}
	return reservation
}

func TestHeavyUsersLeaveRoomForLightOnes(t *testing.T) {
	var budget Budget
	var all []*Reservation
	for i := range 20 {
		all = append(all, fill(&budget, strconv.Itoa(i)))
	}
	if all[0].bytes != maxPerAddress {
		t.Errorf("one address got %d bytes, want %d", all[0].bytes, maxPerAddress)
	}
	bystander := budget.For("bystander")
	if !bystander.Grow(128 << 10) {
		t.Error("twenty heavy users left no room for a login")
	}
	bystander.Release()

	for i := range 1000 {
		all = append(all, fill(&budget, "more "+strconv.Itoa(i)))
	}
	if budget.total != maxInAll {
		t.Errorf("%d bytes are reserved in all, want %d", budget.total, maxInAll)
	}
	for _, reservation := range all {
		reservation.Release()
	}
	if budget.total != 0 || len(budget.byAddress) != 0 {
		t.Errorf("%d bytes of %d addresses were never released", budget.total, len(budget.byAddress))
	}
}

func TestASharedPartCountsOnceUntilItsLastRelease(t *testing.T) {
	var budget Budget
	first, second := budget.For("a"), budget.For("a")
	if !first.Share("connection", maxPerAddress) || !second.Share("connection", maxPerAddress) || !second.Share("connection", maxPerAddress) {
		t.Fatal("a shared part counted twice")
	}
	first.Release()
	if first.Share("another", 1) {
		t.Error("the part was freed while it was still in use")
	}
	second.Release()
	if budget.total != 0 || len(budget.byAddress) != 0 || len(budget.sharers) != 0 {
		t.Errorf("left over: %d bytes, %v, %v", budget.total, budget.byAddress, budget.sharers)
	}
}
