package parquetfile

import (
	"context"
	"io"
	"slices"

	"sluice/handler/internal/parallel"
	"sluice/handler/internal/table"
)

// feed hands out a source's batches, starting with those that were read ahead as its sample.
type feed struct {
	source table.Source
	sample []*table.Batch
	end    error // io.EOF, or what stopped the reading
}

// newFeed reads a sample. One of long rows is larger, within reason.
func newFeed(ctx context.Context, source table.Source) (*feed, error) {
	const leastRows, leastBytes, mostBytes = 1000, 1 << 20, 8 << 20
	f := &feed{source: source}
	for rows, bytes := 0, 0; bytes < leastBytes || rows < leastRows && bytes < mostBytes; {
		b := new(table.Batch)
		if more, err := f.read(ctx, b); err != nil {
			return nil, err
		} else if !more {
			break
		}
		f.sample, rows, bytes = append(f.sample, b), rows+b.Rows(), bytes+b.Size()+1
	}
	return f, nil
}

// sampledAll reports whether the sample is the whole source.
func (f *feed) sampledAll() bool { return f.end != nil }

// sampleOnly is a feed of the sample, which it leaves as it is.
func (f *feed) sampleOnly() *feed { return &feed{sample: slices.Clone(f.sample), end: io.EOF} }

// next replaces what b holds, unless the source has ended or failed.
func (f *feed) next(ctx context.Context, b *table.Batch) (more bool, _ error) {
	if len(f.sample) == 0 {
		return f.read(ctx, b)
	}
	*b, f.sample[0], f.sample = *f.sample[0], nil, f.sample[1:]
	return true, nil
}

// read gives every worker the same end, even a panic, so none reads on in a broken source.
func (f *feed) read(ctx context.Context, b *table.Batch) (more bool, _ error) {
	if f.end == nil {
		f.end = context.Cause(ctx)
	}
	if f.end == nil {
		f.end = parallel.Guard(func() error { return f.source.Read(b) })
	}
	if f.end == io.EOF {
		return false, nil
	}
	return f.end == nil, f.end
}
