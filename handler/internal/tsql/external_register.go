package tsql

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"sluice/handler/internal/table"
)

// Action is what a registration did.
type Action string

// The actions. Declined comes with a NameTaken error; any other failure has the empty action.
const (
	Created   Action = "created"
	Unchanged Action = "unchanged"
	Replaced  Action = "replaced"
	Declined  Action = "refused"
)

// What the server says when a table, or an object that tables share, exists already.
var existsNumbers = []int32{2714, 46502}

// Register makes the table exist as described. It compares with the catalog first, so an unchanged
// table costs no DDL, and it retries passing faults within the context's deadline.
//
// No engine alters an external table, so a replacement is a drop and a create. If the second fails,
// the next call creates the table.
func (e Engine) Register(ctx context.Context, db *sql.DB, t ExternalTable) (Action, error) {
	d, err := e.define(t)
	if err != nil {
		return "", err
	}
	r := registration{definition: d, db: db, action: Unchanged}
	err = Retry(ctx, func() error {
		err := r.attempt(ctx)
		// Another instance got there first, with the table or with one of the three objects that it needs.
		for lost := 0; lost < 4 && HasNumber(err, existsNumbers...); lost++ {
			err = r.attempt(ctx)
		}
		return err
	})
	failure, known := errors.AsType[*table.Error](err)
	switch {
	case err == nil:
		return r.action, nil
	case !known:
		return "", err
	case failure.Code == NameTaken:
		return Declined, err
	}
	message := "register " + t.Name.String() + ": " + failure.Message
	if failure.Code == Denied || failure.Code == Refused {
		message += " (sluice register --setup prints the script that prepares the database)"
	}
	if r.action == Replaced {
		message += "; the old table may be gone until a registration succeeds, but no file was touched"
	}
	return "", table.Errorf(failure.Code, "%s", message)
}

// registration remembers what earlier attempts have begun, since a statement may take effect and still fail.
type registration struct {
	definition
	db     *sql.DB
	action Action
}

func (r *registration) attempt(ctx context.Context) error {
	found, err := r.lookUp(ctx, r.db)
	if err != nil {
		return err
	}
	if found != nil && !r.mayReplace(found.place) {
		return table.Errorf(NameTaken, "%s exists and %s, so it is left as it is; choose another name or schema, or drop it yourself",
			r.Name, found.describe())
	}
	if found != nil && found.same {
		return nil
	}
	if err := r.checkSource(ctx, r.db); err != nil {
		return err
	}
	if err := r.run(ctx, r.prerequisites()...); err != nil {
		return err
	}
	if found != nil {
		r.action = Replaced
		return r.run(ctx, found.drop, r.create())
	}
	err = r.run(ctx, r.create())
	if r.action == Unchanged && !HasNumber(err, existsNumbers...) {
		r.action = Created
	}
	return err
}

// run sends each statement as its own batch, outside any transaction, as every engine allows.
func (r *registration) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := r.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Verify reads every value through the registered table, since a wrong type fails only in a query,
// and checks that the table gives as many rows as its files hold.
func (e Engine) Verify(ctx context.Context, db *sql.DB, t ExternalTable, rows int64) error {
	if _, err := e.define(t); err != nil {
		return err
	}
	var counted int64
	measures, results := []string{"COUNT_BIG(*)"}, []any{&counted}
	for _, c := range t.Columns {
		// A count of the column could be answered from the files' statistics, with no value converted.
		measures, results = append(measures, "MAX(DATALENGTH("+Identifier(c.Name)+"))"), append(results, new(sql.NullInt64))
	}
	query := "SELECT " + strings.Join(measures, ", ") + " FROM " + t.Name.String() + ";"
	err := Retry(ctx, func() error { return db.QueryRowContext(ctx, query).Scan(results...) })
	if failure, ok := errors.AsType[*table.Error](err); ok && failure.Code == Refused {
		return table.Errorf(WrongResult, "%s is registered, but a query of it fails. %s; "+
			"check the columns' types and widths, and that the engine may read the folder", t.Name, failure.Message)
	}
	if err == nil && counted != rows {
		return table.Errorf(WrongResult, "%s is registered, but gives %s where its files hold %d; "+
			"look for files that changed meanwhile, or that the engine skips", t.Name, table.Count(counted, "row"), rows)
	}
	return err
}
