package parquetfile

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"sluice/handler/internal/table"
)

// lane is one worker's share of the columns. Dividing columns rather than rows keeps a single
// row group in memory however many cores there are, and each column's evidence in order.
type lane struct {
	survey   *table.Survey
	fields   []int // of the plan
	observed []int // columns of the source that no field reads
	weight   int
	misfit   bool

	values []parquet.Value
	wide   []byte
	warmth uint32 // keeps the compiler from dropping warm's reads
}

// newLanes gives neighbouring columns to each lane, and puts the heaviest lane first.
func newLanes(survey *table.Survey, plan table.Plan, styles []style, count int) []*lane {
	total := 0
	for _, s := range styles {
		total += s.weight + 1
	}
	var lanes []*lane
	planned := make([]bool, len(survey.Columns))
	for i, f := range plan {
		weight := styles[i].weight + 1
		if len(lanes) == 0 || lanes[len(lanes)-1].weight+weight/2 > total/count {
			lanes = append(lanes, &lane{survey: survey.Lane()})
		}
		l := lanes[len(lanes)-1]
		l.fields, l.weight = append(l.fields, i), l.weight+weight
		if f.From != table.NoColumn {
			planned[f.From] = true
		}
	}
	slices.SortStableFunc(lanes, func(a, b *lane) int { return cmp.Compare(b.weight, a.weight) })
	for len(lanes) < count {
		lanes = append(lanes, &lane{survey: survey.Lane()})
	}
	for column, isPlanned := range planned {
		if l := lanes[column*len(lanes)/len(planned)]; !isPlanned {
			l.observed = append(l.observed, column)
		}
	}
	return slices.DeleteFunc(lanes, func(l *lane) bool { return len(l.fields)+len(l.observed) == 0 })
}

// work takes the evidence of the lane's columns and, given writers, writes them while their values fit.
func (l *lane) work(batches []*table.Batch, plan table.Plan, writers []*parquet.ColumnWriter, endsGroup bool) error {
	for _, b := range batches {
		l.warm(b)
		for _, column := range l.observed {
			l.survey.ObserveColumn(b, column)
		}
		for _, i := range l.fields {
			if from := plan[i].From; writers == nil || l.misfit {
				if from != table.NoColumn {
					l.survey.ObserveColumn(b, from)
				}
			} else if v, fits := l.survey.DecodeField(b, &plan[i]); !fits {
				l.misfit = true
			} else if _, err := writers[i].WriteRowValues(l.convert(v, plan[i].Type)); err != nil {
				return err
			}
		}
	}
	if !endsGroup || writers == nil {
		return nil
	}
	for _, i := range l.fields {
		if err := writers[i].Flush(); err != nil {
			return err
		}
	}
	return nil
}

// warm pulls a batch into this core's cache in order of address, which the processor foresees.
// Going down one column after another, it would wait for each cache line.
func (l *lane) warm(b *table.Batch) {
	const lineBytes, lineSpans = 64, 8
	var sum uint32
	for i := 0; i < len(b.Data); i += lineBytes {
		sum += uint32(b.Data[i])
	}
	for i := 0; i < len(b.Spans); i += lineSpans {
		sum += b.Spans[i].Start
	}
	l.warmth = sum
}

// convert makes Parquet values of a vector. The column writers check nothing, so each kind must match nodeOf.
func (l *lane) convert(v *table.Vector, t table.Type) []parquet.Value {
	l.values = slices.Grow(l.values[:0], len(v.Nulls))[:len(v.Nulls)]
	values := l.values
	switch isDecimal := t.Kind == table.Decimal; {
	case t.Kind == table.String:
		for i, text := range v.Texts[:len(values)] {
			values[i] = parquet.ByteArrayValue(text)
		}
	case t.Kind == table.Boolean:
		for i, x := range v.Values[:len(values)] {
			values[i] = parquet.BooleanValue(x.Low != 0)
		}
	case t.Kind == table.Double:
		for i, x := range v.Values[:len(values)] {
			values[i] = parquet.DoubleValue(math.Float64frombits(uint64(x.Low)))
		}
	case t.Kind == table.Date, isDecimal && t.Precision <= int32Digits:
		for i, x := range v.Values[:len(values)] {
			values[i] = parquet.Int32Value(int32(x.Low))
		}
	case isDecimal && t.Precision > int64Digits:
		l.wide = slices.Grow(l.wide[:0], len(values)*wideDecimalBytes)
		for i, x := range v.Values[:len(values)] {
			l.wide = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(l.wide, uint64(x.High)), uint64(x.Low))
			values[i] = parquet.FixedLenByteArrayValue(l.wide[i*wideDecimalBytes:])
		}
	default:
		for i, x := range v.Values[:len(values)] {
			values[i] = parquet.Int64Value(x.Low)
		}
	}
	// Only the level tells a null from a value. Setting it in place is ten times as fast as Value.Level.
	for i, null := range v.Nulls {
		if !null {
			values[i].SetDefinitionLevel(1)
		}
	}
	return values
}
