package tsql_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"sluice/handler/internal/table"
	"sluice/handler/internal/tsql"
	"sluice/handler/internal/tsql/tsqltest"
)

// decisions takes one table through its life, and needs nothing of a server but T-SQL.
func decisions(t *testing.T, engine tsql.Engine, db *sql.DB, external tsql.ExternalTable) {
	home := external.Owns
	for _, step := range []struct {
		what   string
		change func()
		want   tsql.Action
	}{
		{"a new table", func() {}, tsql.Created},
		{"a longer value of the same class", func() { external.Columns[7].Width = 256 }, tsql.Unchanged},
		{"a wider column", func() { external.Columns[7].Width = 257 }, tsql.Replaced},
		{"another scale", func() { external.Columns[3].Type.Scale = 3 }, tsql.Replaced},
		{"a name in another case", func() { external.Columns[1].Name = "PAID" }, tsql.Replaced},
		{"a new column", func() { external.Columns = append(external.Columns, tsql.ExternalColumn{Name: "New"}) }, tsql.Replaced},
		{"a new generation", func() { external.Folder = home + "/v2" }, tsql.Replaced},
		{"a table of another folder", func() { external.Folder, external.Owns = home+"_eu/v1", home+"_eu" }, tsql.Declined},
		{"the table that was left alone", func() { external.Folder, external.Owns = home+"/v2", home }, tsql.Unchanged},
	} {
		step.change()
		if got, err := engine.Register(t.Context(), db, external); got != step.want || (err != nil) != (got == tsql.Declined) {
			t.Fatalf("%s is %q (%v), want %s", step.what, got, err, step.want)
		}
		if got, err := engine.Register(t.Context(), db, external); step.want != tsql.Declined && got != tsql.Unchanged {
			t.Fatalf("%s is %q (%v) the second time", step.what, got, err)
		}
	}
}

func TestDecisions(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine tsql.Engine) { decisions(t, engine, tsqltest.New(t).DB, salesTable()) })
}

// TestDecisionsOnARealEngine is described in docs/external-tables.md.
func TestDecisionsOnARealEngine(t *testing.T) {
	connection := os.Getenv("SLUICE_TEST_EXTERNAL_SQL")
	if connection == "" {
		t.Skip("SLUICE_TEST_EXTERNAL_SQL is not set")
	}
	db, err := tsql.Open(connection, func() (azcore.TokenCredential, error) { return azidentity.NewAzureCLICredential(nil) })
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	engine, external := engineNamed(t, os.Getenv("SLUICE_TEST_ENGINE")), salesTable()
	external.Name = tsql.Name{Schema: tsql.DefaultSchema, Table: "sluice test's [" + rand.Text() + "]"}
	var ok bool
	if external.Account, external.Owns, ok = strings.Cut(os.Getenv("SLUICE_TEST_FOLDER"), "/"); !ok {
		t.Fatal("set SLUICE_TEST_FOLDER to ACCOUNT.dfs.core.windows.net/CONTAINER/FOLDER")
	}
	external.Folder = external.Owns + "/v1"
	drop := "DROP EXTERNAL TABLE "
	if engine.Name == "fabric" {
		drop = "DROP VIEW "
	}
	defer func() { _, _ = db.ExecContext(t.Context(), drop+external.Name.String()) }()
	decisions(t, engine, db, external)
}

func wantAction(t *testing.T, engine tsql.Engine, server *tsqltest.Server, external tsql.ExternalTable, want tsql.Action) {
	t.Helper()
	if got, err := engine.Register(t.Context(), server.DB, external); got != want || err != nil {
		t.Fatalf("the table is %q (%v), want %s", got, err, want)
	}
}

func TestAnUnchangedTableCostsNoDDL(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine tsql.Engine) {
		server, external := tsqltest.New(t), salesTable()
		external.Columns = append(external.Columns, textColumns(240, 10)...)
		wantAction(t, engine, server, external, tsql.Created)
		sent := len(server.DDL())
		wantAction(t, engine, server, external, tsql.Unchanged)
		if found, _ := server.Table("lake", "sales"); len(server.DDL()) != sent || len(found.Columns) != 250 {
			t.Errorf("%d columns, and then %q", len(found.Columns), server.DDL()[sent:])
		}
		external.Collation = "Latin1_General_100_BIN2_UTF8"
		wantAction(t, engine, server, external, tsql.Replaced)
	})
}

func TestRegisterLeavesWhatIsNotItsOwn(t *testing.T) {
	const ours = "sluice_acct_curated"
	for says, prepare := range map[string]func(*tsqltest.Server){
		"is not a table over the lake": func(s *tsqltest.Server) { s.Put("LAKE", "Sales", tsqltest.Table{}) },
		`points at "other/curated/sales/v1"`: func(s *tsqltest.Server) {
			s.PutSource("theirs", "abfss://curated@other.dfs.core.windows.net")
			s.Put("lake", "sales", tsqltest.Table{Source: "theirs", Location: "/sales/v1/*.parquet"})
		},
		"the data source [" + ours + "] points at": func(s *tsqltest.Server) { s.PutSource(ours, "https://acct.dfs.core.windows.net/raw") },
	} {
		server := tsqltest.New(t)
		prepare(server)
		action, err := engineNamed(t, "serverless").Register(t.Context(), server.DB, salesTable())
		if wantFailure(t, err, tsql.NameTaken, says); action != tsql.Declined || len(server.DDL()) > 0 {
			t.Errorf("%s: the table is %q, after %q", says, action, server.DDL())
		}
	}
}

func TestRegisterReplacesAHandMadeTableOverTheSameFolder(t *testing.T) {
	server := tsqltest.New(t)
	server.PutSource("theirs", "wasbs://curated@ACCT.blob.core.windows.net/sales")
	server.Put("lake", "sales", tsqltest.Table{Source: "theirs", Location: "/v1/*.parquet"})
	wantAction(t, engineNamed(t, "serverless"), server, salesTable(), tsql.Replaced)
}

// beforeFirst runs do once, just before the first statement that holds the text.
func beforeFirst(server *tsqltest.Server, text string, do func()) {
	server.Intercept(func(statement string, run func() error) error {
		if strings.Contains(statement, text) {
			server.Intercept(nil)
			do()
		}
		return run()
	})
}

func TestRegisterAmongRivals(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine tsql.Engine) {
		server, next := tsqltest.New(t), salesTable()
		beforeFirst(server, "[Order_ID]", func() { wantAction(t, engine, server, salesTable(), tsql.Created) })
		wantAction(t, engine, server, salesTable(), tsql.Unchanged)

		next.Folder = "curated/sales/v2"
		beforeFirst(server, "DROP", func() { server.Put("lake", "sales", tsqltest.Table{}) })
		_, err := engine.Register(t.Context(), server.DB, next)
		wantFailure(t, err, tsql.NameTaken)
	})
}

func TestRegisterOutlastsAFaultAtEveryStatement(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine tsql.Engine) {
		for _, tookEffect := range []bool{false, true} {
			for failing, sent := 1, 1; sent >= failing-1; failing++ {
				synctest.Test(t, func(t *testing.T) {
					server, next := tsqltest.New(t), salesTable()
					next.Folder, sent = "curated/sales/v2", 0
					server.Intercept(func(_ string, run func() error) error {
						if sent++; sent != failing {
							return run()
						}
						if tookEffect {
							_ = run()
						}
						return io.ErrUnexpectedEOF
					})
					wantAction(t, engine, server, salesTable(), tsql.Created)
					wantAction(t, engine, server, next, tsql.Replaced)
					wantAction(t, engine, server, next, tsql.Unchanged)
				})
			}
		}
	})
}

func TestRegisterRetriesOnlyPassingFaults(t *testing.T) {
	for _, c := range []struct {
		fault    error
		deadline time.Duration
		tries    int
		code     table.Code
		says     string
	}{
		{tsqltest.Fault(40613, "paused"), time.Hour, 4, table.Unavailable, "(40613); try again"},
		{tsqltest.Fault(40613, "paused"), 10 * time.Second, 2, table.Unavailable, "paused"},
		{tsqltest.Fault(15813, "error 0x80070008"), time.Hour, 4, table.Unavailable, "0x80070008"},
		{tsqltest.Fault(4060, "no database"), time.Hour, 4, table.Unavailable, "check its name"},
		{tsqltest.Fault(18456, "login failed"), time.Hour, 1, tsql.LoginFailed, "refused the login"},
		{tsqltest.Fault(262, "denied"), time.Hour, 1, tsql.Denied, "--setup"},
		{tsqltest.Fault(102, "syntax"), time.Hour, 1, tsql.Refused, "register [lake].[sales]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, tries := tsqltest.New(t), 0
			server.Intercept(func(string, func() error) error {
				tries++
				return fmt.Errorf("wrapped: %w", c.fault)
			})
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			_, err := engineNamed(t, "").Register(ctx, server.DB, salesTable())
			if wantFailure(t, err, c.code, c.says); tries != c.tries {
				t.Errorf("%v: %d tries, want %d", c.fault, tries, c.tries)
			}
		})
	}
}

func TestAFailedReplacementSaysSoAndIsFinishedLater(t *testing.T) {
	server, engine, next := tsqltest.New(t), engineNamed(t, ""), salesTable()
	wantAction(t, engine, server, salesTable(), tsql.Created)
	next.Folder = "curated/sales/v2"
	beforeFirst(server, "DROP", func() { server.SetDown(true) })
	_, err := engine.Register(t.Context(), server.DB, next)
	wantFailure(t, err, table.Unavailable, "the old table may be gone")
	server.SetDown(false)
	wantAction(t, engine, server, next, tsql.Created)
}

func TestVerify(t *testing.T) {
	server, engine := tsqltest.New(t), engineNamed(t, "")
	wantAction(t, engine, server, salesTable(), tsql.Created)
	server.SetRows(7)
	if err := engine.Verify(t.Context(), server.DB, salesTable(), 7); err != nil {
		t.Error(err)
	}
	wantFailure(t, engine.Verify(t.Context(), server.DB, salesTable(), 9), tsql.WrongResult, "7 rows where its files hold 9")
	server.Intercept(func(string, func() error) error { return tsqltest.Fault(15813, "Column 'Day' is not compatible") })
	wantFailure(t, engine.Verify(t.Context(), server.DB, salesTable(), 7), tsql.WrongResult, "Column 'Day'")
}
