package parquetfile

import (
	"slices"
	"sync"

	"sluice/handler/internal/table"
)

// station is the one lock that a worker holds. It takes the next before it lets go, so none behind can pass it.
type station struct{ held *sync.Mutex }

func (s *station) moveTo(next *sync.Mutex) {
	next.Lock()
	s.leave()
	s.held = next
}

func (s *station) leave() {
	if s.held != nil {
		s.held.Unlock()
		s.held = nil
	}
}

// lane is a run of neighbouring columns, on which one worker at a time may work.
type lane struct {
	sync.Mutex
	fields    []int // of the plan
	unplanned []int // columns of the source that no field reads
}

func newLanes(plan table.Plan, columns, count int) []*lane {
	lanes := make([]*lane, count)
	for i := range lanes {
		lanes[i] = new(lane)
	}
	planned := make([]bool, columns)
	for i, f := range plan {
		l := lanes[i*count/len(plan)]
		if l.fields = append(l.fields, i); f.From != table.NoColumn {
			planned[f.From] = true
		}
	}
	for column, isPlanned := range planned {
		if l := lanes[column*count/columns]; !isPlanned {
			l.unplanned = append(l.unplanned, column)
		}
	}
	return slices.DeleteFunc(lanes, func(l *lane) bool { return len(l.fields)+len(l.unplanned) == 0 })
}
