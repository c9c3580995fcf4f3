package tsqltest

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
)

// connection is its own connector and driver, having no state but the server.
type connection struct{ server *Server }

func (c connection) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c connection) Driver() driver.Driver                        { return c }
func (c connection) Open(string) (driver.Conn, error)             { return c, nil }
func (connection) Close() error                                   { return nil }
func (connection) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (connection) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }

func (c connection) ExecContext(_ context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		return nil, Fault(102, "DDL takes no parameters.")
	}
	return driver.ResultNoRows, c.server.serve(text, func() error { return c.server.execute(text) })
}

func (c connection) QueryContext(_ context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	var argument string
	if len(args) > 0 {
		argument, _ = args[0].Value.(string)
	}
	var result rows
	err := c.server.serve(text, func() (err error) {
		result, err = c.server.query(text, argument)
		return err
	})
	return &result, err
}

type rows [][]driver.Value

func (*rows) Close() error { return nil }

func (r *rows) Columns() []string {
	if len(*r) == 0 {
		return nil
	}
	return make([]string, len((*r)[0]))
}

func (r *rows) Next(into []driver.Value) error {
	if len(*r) == 0 {
		return io.EOF
	}
	copy(into, (*r)[0])
	*r = (*r)[1:]
	return nil
}
