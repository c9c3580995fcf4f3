package table

import (
	"slices"
	"strings"
)

// Row is one row of a source, apart from any batch.
type Row struct {
	Line  int64
	Cells []string
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// IsBlank reports whether no cell holds more than spaces.
func (r Row) IsBlank() bool { return r.filled() == 0 }

func (r Row) filled() (n int) {
	for _, cell := range r.Cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

// used is the number of cells up to the last that is not blank.
func (r Row) used() int {
	n := len(r.Cells)
	for n > 0 && isBlank(r.Cells[n-1]) {
		n--
	}
	return n
}

// String shows the row's values in a message.
func (r Row) String() string { return Quote(strings.Join(r.Cells[:r.used()], ", ")) }

// Warnings about a source's layout that make ingest hold a file back.
const (
	UnitsRow  Code = "units-row"
	TotalsRow Code = "totals-row"
)

const (
	// LayoutRows is how many rows FindLayout wants to see, besides those that options skip.
	LayoutRows = 100
	maxTitles  = 40
)

// Layout tells where the table lies among the first rows of a file or sheet.
type Layout struct {
	Columns []Column // as many as each row of data has cells
	Header  int      // the index of the header row, or -1
	First   int      // the index of the first row of data
	// Proven means that the header has labels above typed values, so it cannot be data.
	Proven   bool
	Warnings []Warning

	profile profile
}

// FindLayout finds the header among a source's first rows, of which there is at least one and none is blank.
func FindLayout(rows []Row, o Options) (Layout, error) {
	var l Layout
	if o.SkipRows == nil && (o.Header == nil || *o.Header) {
		l.Header = countTitles(rows)
	}
	if l.Header > 0 {
		l.Warnings = append(l.Warnings, Skipped("above the header (see the skipRows option)", rows[:l.Header]...))
	}
	head := rows[l.Header]
	if len(head.Cells) > MaxColumns {
		return l, Errorf(TooLarge, "line %d has more than %d columns, which is the limit", head.Line, MaxColumns)
	}
	l.First = l.Header + 1
	if l.First < len(rows) && isRule(rows[l.First]) {
		l.Warnings = append(l.Warnings, Skipped("under the header", rows[l.First]))
		l.First++
	}
	seen := judge(head, rows[l.First:])
	if o.Header == nil && seen.isData() && l.First == 1 || o.Header != nil && !*o.Header {
		return headerless(rows, o), nil
	}
	if l.Proven = seen.isProven(); o.Header == nil && seen.values > seen.labels && !seen.years {
		l.Warnings = append(l.Warnings, Warnf("doubtful-header", "line %d is taken as the header, though much of it "+
			"reads as data; set the header option to be sure: %s", head.Line, head))
	}
	l.skipUnits(rows, o.SkipUnits)
	l.Columns = headerColumns(head, rows[l.First:])
	l.profile = newProfile(len(l.Columns), rows[l.First:])
	return l, nil
}

func headerless(rows []Row, o Options) Layout {
	width := len(rows[0].Cells)
	l := Layout{Columns: NewColumns(make([]string, width)), Header: -1, profile: newProfile(width, rows)}
	if o.Header == nil {
		l.Warnings = []Warning{Warnf("no-header", "line %d reads as data, so the columns are named column_1 and so on; "+
			"set the header option if it is a header: %s", rows[0].Line, rows[0])}
	}
	return l
}

func (l *Layout) skipUnits(rows []Row, declared int) {
	below := rows[l.First:]
	switch n := min(declared, len(below)); {
	case n > 0:
		l.Warnings = append(l.Warnings, Skipped("under the header", below[:n]...))
		l.First += n
	case len(below) > 1 && judge(below[0], below[1:]).isUnits():
		l.Warnings = append(l.Warnings, Warnf(UnitsRow, "line %d looks like units or a second header, and is read as data; "+
			"set the skipUnits option to 1 to leave it out: %s", below[0].Line, below[0]))
	}
}

// headerColumns allows for a trailing delimiter that only the header has, or only the rows.
func headerColumns(head Row, data []Row) []Column {
	headers := head.Cells
	width := usualWidth(data)
	overflows := func(r Row) bool { return len(r.Cells) == width && r.used() > len(headers) }
	switch {
	case head.used() <= width && width < len(headers):
		headers = headers[:width]
	case len(headers) < width && width <= MaxColumns && !slices.ContainsFunc(data, overflows):
		headers = slices.Concat(headers, make([]string, width-len(headers)))
	}
	columns := NewColumns(headers)
	for i := max(head.used(), 1); i < len(columns); i++ {
		columns[i].Padding = true
	}
	return columns
}

// usualWidth is the commonest number of cells. Of two that are as common, it is the one that got there first.
func usualWidth(rows []Row) (width int) {
	counts := map[int]int{}
	for _, r := range rows {
		if counts[len(r.Cells)]++; counts[len(r.Cells)] > counts[width] {
			width = len(r.Cells)
		}
	}
	return width
}

// countTitles finds a header below the first row. What stands above it must be slighter than it is, and the
// less sure the header, the slighter. Of several such rows the last wins, since export details look like headers too.
func countTitles(rows []Row) (titles int) {
	for at := 1; at < min(len(rows), maxTitles+1); at++ {
		head, data := rows[at], rows[at+1:]
		width := max(usualWidth(data), head.used())
		isHeavy := func(sure bool) bool {
			return slices.ContainsFunc(rows[:at], func(r Row) bool { return !isTitle(r, head, width, sure) })
		}
		if head.filled() < 2 || isRule(head) || len(head.Cells) < width-1 || isHeavy(true) {
			continue
		}
		seen := judge(head, data)
		standsApart := head.Line > rows[at-1].Line+1 && seen.values == 0 && (titles == 0 || isRemark(rows[titles]))
		if len(data) > 0 && head.used() > usualWidth(data) || seen.isData() {
			continue
		}
		if seen.isProven() || standsApart || head.filled() == head.used() && !isHeavy(false) {
			titles = at
		}
	}
	return titles
}

func isTitle(r, head Row, width int, sure bool) bool {
	sparse := r.filled() <= max(1, head.filled()/2)
	switch {
	case !sure:
		return r.filled() == 1 && !isBlank(r.Cells[0]) || len(r.Cells) < width && (sparse || isRemark(r))
	case isRemark(r), sparse, len(r.Cells) > max(width, len(head.Cells)) && r.used() > width:
		return true
	}
	return r.filled() < head.filled() && !isBlank(r.Cells[0])
}

// isRemark is true of "# a comment" and of "Exported:, today".
func isRemark(r Row) bool {
	first := strings.TrimSpace(r.Cells[0])
	return strings.HasPrefix(first, "#") || strings.HasSuffix(first, ":")
}

// isRule is true of the dashes that sqlcmd draws under a header.
func isRule(r Row) bool {
	isText := func(cell string) bool { return isBlank(cell) || strings.Trim(cell, "- ") != "" }
	cells := r.Cells[:r.used()]
	return !slices.ContainsFunc(cells, isText) && slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "--") })
}
