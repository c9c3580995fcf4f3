package table

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
)

// readings is a set of ways to read a column: each kind, in the usual notation and in the other one.
// Inference is their intersection over all of a column's values.
type readings uint16

const (
	usual readings = 0x5555 // a decimal point; the day first
	other readings = 0xAAAA // a decimal comma; the month first

	booleans     readings = 3 << (2 * Boolean)
	integers     readings = 3 << (2 * Int64)
	doubles      readings = 3 << (2 * Double)
	dates        readings = 3 << (2 * Date)
	timestamps   readings = 3 << (2 * Timestamp)
	instants     readings = 3 << (2 * TimestampTZ)
	numbers               = integers | doubles | 3<<(2*Decimal)
	times                 = dates | timestamps | instants
	everyReading          = booleans | numbers | times
)

func (k Kind) readings() readings { return 3 << (2 * k) }

// first is the narrowest kind in the set, or String.
func (r readings) first() Kind {
	if r == 0 {
		return String
	}
	return Kind(bits.TrailingZeros16(uint16(r)) / 2)
}

// reading is the one way to read a kind in this notation.
func (n Notation) reading(k Kind) readings {
	if k.isNumber() && n.DecimalComma || k.isTime() && n.MonthFirst {
		return k.readings() & other
	}
	return k.readings() & usual
}

// traits are what a value shows beyond the readings that it fits.
type traits uint8

const (
	twoMeanings  traits = 1 << iota // the notations give it different values
	decimalComma                    // it has a fraction after a comma
	amount                          // it has a currency sign, brackets or a trailing minus
	shortYear                       // it would be a date if its century were known
	rendered                        // its decimal point is a sheet's, and shows no habit of the writer
)

var notations = [...]struct {
	Notation
	readings
}{{Notation{}, usual}, {Notation{DecimalComma: true, MonthFirst: true}, other}}

// classify finds every reading under which a value loses nothing. A column with a declared type
// allows only that, but in any spelling whose meaning is then clear.
func classify(text []byte, c *Column) (fits readings, t traits) {
	if slices.ContainsFunc(text, isDigit) {
		if fits, t = classifyNumber(text, c); fits != 0 {
			return fits, t
		}
		if fits, t = classifyMoment(text, c); fits != 0 || t != 0 {
			return fits, t
		}
	}
	_, lenient := ParseBool(text)
	switch {
	case c.Declared && lenient && c.Type.Kind == Boolean, !c.Declared && isAnyOf(trim(text), "true", "false"):
		return booleans, 0
	case isAmount(text):
		return 0, amount
	}
	return 0, 0
}

func classifyNumber(text []byte, c *Column) (fits readings, t traits) {
	if c.Declared && !c.Type.Kind.isNumber() {
		return 0, 0
	}
	var exponents []int
	for _, n := range notations {
		x, ok := n.Number(text)
		if !ok {
			continue
		}
		exponents = append(exponents, x.exponent)
		fits |= x.readings(c) & n.readings
		if n.DecimalComma && bytes.IndexByte(x.text, ',') >= 0 {
			t |= decimalComma
		}
	}
	if len(exponents) == 2 && exponents[0] != exponents[1] {
		t = twoMeanings
	}
	return fits, t
}

func (x Number) readings(c *Column) (fits readings) {
	if c.Declared {
		if _, ok := x.as(c.Type); ok {
			return c.Type.Kind.readings()
		}
		return 0
	}
	if x.codeLike {
		return 0
	}
	if !x.fractional {
		if _, ok := x.Int64(); !ok {
			return 0 // so long a run of digits is an identifier, even where a double would print it back
		}
		fits = integers
	}
	if _, exact := x.Float64(); exact {
		fits |= doubles
	}
	return fits
}

func (x Number) as(t Type) (v Value, ok bool) {
	switch t.Kind {
	case Int64:
		v.Low, ok = x.Int64()
	case Double:
		nearest, exact := x.Float64()
		v.Low, ok = int64(math.Float64bits(nearest)), exact || nearest != 0 && !math.IsInf(nearest, 0)
	default:
		high, low, fits := x.Scaled(t.Precision, t.Scale)
		v, ok = Value{Low: int64(low), High: high}, fits
	}
	return v, ok
}

func classifyMoment(text []byte, c *Column) (fits readings, t traits) {
	if c.Declared && !c.Type.Kind.isTime() {
		return 0, 0
	}
	var days []int64
	for _, n := range notations {
		m, ok := n.Moment(text)
		switch {
		case !ok:
		case m.doubtful && !c.Declared:
			t = shortYear
		default:
			days = append(days, m.Days)
			fits |= m.readings(c) & n.readings
		}
	}
	if len(days) == 2 && days[0] != days[1] {
		t = twoMeanings
	}
	return fits, t
}

func (m Moment) readings(c *Column) readings {
	fits := timestamps
	if m.HasZone {
		fits = instants
	} else if !m.HasClock || c.Declared && m.Nanos == 0 && !m.finer {
		fits |= dates
	}
	if c.Declared {
		return fits & c.Type.Kind.readings()
	}
	return fits
}
