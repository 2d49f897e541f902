package buffer

import (
	"fmt"
	"testing"
)

func TestOpenAnswersAreBoundedAndOthersFindRoom(t *testing.T) {
	const size = 256 << 10
	var answers Answers
	var open []Answer
	fill := func(owner, address string, most int) (bytes int) {
		for answer := (Answer{owner, address, size}); bytes < most && answers.TryOpen(answer); bytes += size {
			open = append(open, answer)
		}
		return bytes
	}
	const all = 1 << 40
	if got := fill("hog", "a", all); got != maxPerOwner || fill("hog", "b", all) != 0 {
		t.Errorf("one owner got %d, or more from another address", got)
	}
	if got := fill("second hog", "a", all); got != maxHeavyPerAddress-maxPerOwner {
		t.Errorf("a second heavy owner got %d", got)
	}
	neighbours := 0
	for i := range 1000 {
		neighbours += fill(fmt.Sprint("neighbour", i), "a", size)
	}
	if neighbours != maxAnswersAtAddress-maxHeavyPerAddress {
		t.Errorf("light owners at that address got %d", neighbours)
	}
	for i := range 10 {
		fill(fmt.Sprint("hog", i), fmt.Sprint("elsewhere", i), all)
	}
	if got := fill("bystander", "c", all); got != lightOwner {
		t.Errorf("a bystander got %d", got)
	}
	for i := range 1000 {
		fill(fmt.Sprint("stranger", i), fmt.Sprint("far", i), all)
	}
	if len(open)*size != maxAnswersInAll {
		t.Errorf("%d are open in all", len(open)*size)
	}
	for _, answer := range open {
		answers.Close(answer)
	}
	if answers.total != 0 || len(answers.byOwner)+len(answers.byAddress) != 0 {
		t.Errorf("%d bytes, %v and %v are left", answers.total, answers.byOwner, answers.byAddress)
	}
}
