package limit

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// Seats caps the requests that await an answer from each upstream. One owner
// gets three quarters of the seats at most, and that owner's reads three
// quarters of those. A freed seat goes to whoever was served longest ago.
// The zero value has no cap.
type Seats struct {
	mu       sync.Mutex
	capacity int
	halls    map[string]*hall
	turn     uint64
}

// hall is one upstream's seats.
type hall struct {
	taken   int
	parties map[string]*party
	waiting []*Seat
}

// party is one owner's requests in a hall.
type party struct {
	present int // seated or waiting
	all     queue
	queues  [2]queue // writes, reads
}

type queue struct {
	taken  int
	served uint64
}

// Seat is one request's place.
type Seat struct {
	hall  *hall
	owner string
	party *party
	queue *queue
	ready chan struct{}
}

// Resize sets the seats of every upstream. Zero is no cap.
func (s *Seats) Resize(capacity int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.capacity = capacity
	for _, h := range s.halls {
		s.callWaiting(h)
	}
}

// Take waits for a seat until the deadline. The caller must Leave it.
func (s *Seats) Take(upstream, owner string, read bool, waiter Waiter, deadline time.Time) (*Seat, error) {
	seat := s.arrive(upstream, owner, read)
	if seat.ready == nil {
		return seat, nil
	}
	seated, err := waiter.Wait(seat.ready, deadline)
	if seated {
		return seat, nil
	}
	s.Leave(seat)
	if err != nil {
		return nil, err
	}
	return nil, apierror.New(http.StatusTooManyRequests, metrics.ReasonInFlight,
		"Too many requests are waiting for this service to answer. Try again, or send fewer at once.").After(time.Second)
}

func (s *Seats) arrive(upstream, owner string, read bool) *Seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.halls[upstream]
	if h == nil {
		if s.halls == nil {
			s.halls = map[string]*hall{}
		}
		h = &hall{parties: map[string]*party{}}
		s.halls[upstream] = h
	}
	p := h.parties[owner]
	if p == nil {
		p = &party{}
		h.parties[owner] = p
	}
	p.present++
	seat := &Seat{hall: h, owner: owner, party: p, queue: &p.queues[0]}
	if read {
		seat.queue = &p.queues[1]
	}
	if s.fits(seat) {
		s.sit(seat)
	} else {
		seat.ready = make(chan struct{})
		h.waiting = append(h.waiting, seat)
	}
	return seat
}

// Leave frees a seat, or a place in the queue for one.
func (s *Seats) Leave(seat *Seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := seat.hall
	if seat.party.present--; seat.party.present == 0 {
		delete(h.parties, seat.owner)
	}
	if h.dequeue(seat) {
		return
	}
	h.taken--
	seat.party.all.taken--
	seat.queue.taken--
	s.callWaiting(h)
}

// Sweep forgets the upstreams that nobody is using.
func (s *Seats) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for upstream, h := range s.halls {
		if len(h.parties) == 0 {
			delete(s.halls, upstream)
		}
	}
}

func (h *hall) dequeue(seat *Seat) bool {
	i := slices.Index(h.waiting, seat)
	if i >= 0 {
		h.waiting = slices.Delete(h.waiting, i, i+1)
	}
	return i >= 0
}

func (s *Seats) fits(seat *Seat) bool {
	share := max(1, s.capacity*3/4)
	return s.capacity == 0 ||
		seat.hall.taken < s.capacity && seat.party.all.taken < share && seat.party.queues[1].roomFor(seat, max(1, share*3/4))
}

// roomFor reports whether the queue either has room or is not the seat's.
func (l *queue) roomFor(seat *Seat, share int) bool { return seat.queue != l || l.taken < share }

func (s *Seats) sit(seat *Seat) {
	s.turn++
	seat.hall.taken++
	for _, l := range []*queue{&seat.party.all, seat.queue} {
		l.taken++
		l.served = s.turn
	}
}

func (s *Seats) callWaiting(h *hall) {
	for {
		var next *Seat
		for _, seat := range h.waiting {
			if s.fits(seat) && (next == nil || cmp.Or(
				cmp.Compare(seat.party.all.served, next.party.all.served), cmp.Compare(seat.queue.served, next.queue.served)) < 0) {
				next = seat
			}
		}
		if next == nil {
			return
		}
		h.dequeue(next)
		s.sit(next)
		close(next.ready)
	}
}
