package parquetfile

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/parquet-go/parquet-go"

	"sluice/handler/internal/parallel"
	"sluice/handler/internal/table"
)

// groupBytes is how much input makes a row group.
const groupBytes = 30 << 20

// fileWriter is only ever given columns, so its row type is of no account.
type fileWriter = parquet.GenericWriter[any]

// pass reads a source once. It surveys every value and, while they fit the plan, writes them.
type pass struct {
	source table.Source
	survey *table.Survey
	plan   table.Plan
	styles []style
	writer *fileWriter // nil when there is no plan, or a value has not fitted it
}

// run starts with a stride that has already been read.
func (p *pass) run(ctx context.Context, current *stride) error {
	const lanesPerWorker = 3
	workers := runtime.GOMAXPROCS(0)
	lanes := newLanes(p.survey, p.plan, p.styles, 1+lanesPerWorker*(workers-1))
	next, grouped := new(stride), 0
	for {
		grouped += current.bytes
		endsGroup := grouped >= groupBytes || current.last
		var reading parallel.Group
		if !current.last {
			reading.Go(func() error { return next.read(ctx, p.source, 0) })
		}
		err := p.work(lanes, workers, current, endsGroup)
		if err = cmp.Or(err, reading.Wait()); err != nil || current.last {
			return err
		}
		if current, next = next, current; endsGroup {
			grouped = 0
		}
	}
}

func (p *pass) work(lanes []*lane, workers int, s *stride, endsGroup bool) error {
	var writers []*parquet.ColumnWriter
	if p.writer != nil {
		writers = p.writer.ColumnWriters()
	}
	var working parallel.Group
	working.SetLimit(workers)
	for _, l := range lanes {
		working.Go(func() error { return l.work(s.batches, p.plan, writers, endsGroup) })
	}
	if err := working.Wait(); err != nil {
		return err
	}
	p.survey.Rows += int64(s.rows)
	if slices.ContainsFunc(lanes, func(l *lane) bool { return l.misfit }) {
		p.writer = nil
	}
	if endsGroup && p.writer != nil {
		return p.writer.Flush()
	}
	return nil
}
