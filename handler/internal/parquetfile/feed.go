package parquetfile

import (
	"context"
	"errors"
	"io"
	"slices"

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
		if err := f.read(ctx, b); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		f.sample, rows, bytes = append(f.sample, b), rows+b.Rows(), bytes+b.Size()+1
	}
	return f, nil
}

// sampledAll reports whether the sample is the whole source.
func (f *feed) sampledAll() bool { return f.end != nil }

// sampleOnly is a feed of the sample, which it leaves as it is.
func (f *feed) sampleOnly() *feed { return &feed{sample: slices.Clone(f.sample), end: io.EOF} }

// next replaces what b holds.
func (f *feed) next(ctx context.Context, b *table.Batch) error {
	if len(f.sample) == 0 {
		return f.read(ctx, b)
	}
	*b, f.sample[0], f.sample = *f.sample[0], nil, f.sample[1:]
	return nil
}

func (f *feed) read(ctx context.Context, b *table.Batch) error {
	if f.end == nil {
		f.end = context.Cause(ctx)
	}
	if f.end == nil {
		f.end = f.source.Read(b)
	}
	return f.end
}
