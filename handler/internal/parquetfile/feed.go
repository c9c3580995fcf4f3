package parquetfile

import (
	"context"
	"errors"
	"io"

	"sluice/handler/internal/table"
)

// stride is a run of batches, which the workers finish together while the next is read.
type stride struct {
	batches []*table.Batch
	rows    int
	bytes   int
	last    bool
}

const strideBytes = 2 << 20

// read refills the stride. It goes on past its usual size, within reason, to get this many rows.
func (s *stride) read(ctx context.Context, source table.Source, rows int) error {
	spare := s.batches[:cap(s.batches)]
	*s = stride{batches: s.batches[:0]}
	for s.bytes < strideBytes || s.rows < rows && s.bytes < 4*strideBytes {
		b := new(table.Batch)
		if n := len(s.batches); n < len(spare) && spare[n] != nil {
			b = spare[n]
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := source.Read(b)
		if s.last = errors.Is(err, io.EOF); s.last {
			break
		} else if err != nil {
			return err
		}
		s.batches, s.rows, s.bytes = append(s.batches, b), s.rows+b.Rows(), s.bytes+b.Size()+1
	}
	return nil
}
