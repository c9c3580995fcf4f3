package tsqltest

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Data is a fake database of ordinary tables, which serves them as sql: sources. It is safe for concurrent use.
type Data struct {
	// DB is a pool of connections to the database, closed when the test ends.
	DB *sql.DB
	// AfterQuery, if set, runs once a query has taken its rows from a table, which it may then Put again.
	AfterQuery func(schema, name string)

	tables sync.Map // of dataRows
}

// NewData starts an empty database.
func NewData(t testing.TB) *Data {
	d := &Data{}
	d.DB = sql.OpenDB(dataConnection{data: d})
	t.Cleanup(func() { _ = d.DB.Close() })
	return d
}

// Put creates or replaces a table, whose columns have types such as "int" and "decimal(9,2)". A value is
// nil, an int, or what the real driver gives: a decimal's text, for one, as []byte. An error in the
// place of a value ends the reading there.
func (d *Data) Put(schema, name string, columns []Column, rows ...[]any) {
	d.tables.Store(key(schema, name), dataRows{columns, rows})
}

type dataConnection struct {
	data *Data
}

func (c dataConnection) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c dataConnection) Driver() driver.Driver                        { return c }
func (c dataConnection) Open(string) (driver.Conn, error)             { return c, nil }
func (dataConnection) Close() error                                   { return nil }
func (dataConnection) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (dataConnection) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }

func (c dataConnection) QueryContext(_ context.Context, text string, _ []driver.NamedValue) (driver.Rows, error) {
	shape, names := Lex(text)
	selected, _, isQuery := strings.Cut(shape, " FROM [].[]")
	if !isQuery {
		return nil, Fault(102, "Incorrect syntax: "+shape)
	}
	names = names[strings.Count(selected, "[]"):]
	stored, exists := c.data.tables.Load(key(names[0], names[1]))
	if !exists {
		return nil, Fault(208, "Invalid object name '"+names[1]+"'.")
	}
	found := stored.(dataRows)
	if selected == "SELECT TOP (0) *" {
		return &dataRows{columns: found.columns}, nil
	}
	found.rows = slices.Clone(found.rows)
	for _, name := range slices.Backward(names[2:]) {
		i := slices.IndexFunc(found.columns, func(c Column) bool { return c.Name == name })
		slices.SortStableFunc(found.rows, func(a, b []any) int { return compareValues(a[i], b[i]) })
	}
	if c.data.AfterQuery != nil {
		c.data.AfterQuery(names[0], names[1])
	}
	return &found, nil
}

func compareValues(a, b any) int {
	x, isInt := a.(int)
	if y, both := b.(int); isInt && both {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

type dataRows struct {
	columns []Column
	rows    [][]any
}

func (*dataRows) Close() error { return nil }

func (r *dataRows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = c.Name
	}
	return names
}

func (r *dataRows) ColumnTypeDatabaseTypeName(i int) string {
	name, _, _ := strings.Cut(r.columns[i].Type, "(")
	return strings.ToUpper(name)
}

func (r *dataRows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	_, err := fmt.Sscanf(r.columns[i].Type, "decimal(%d,%d)", &precision, &scale)
	return precision, scale, err == nil
}

func (r *dataRows) Next(into []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	for i, value := range r.rows[0] {
		switch v := value.(type) {
		case error:
			return v
		case int:
			into[i] = int64(v)
		default:
			into[i] = v
		}
	}
	r.rows = r.rows[1:]
	return nil
}
