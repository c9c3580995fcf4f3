package tsql_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/handler/internal/table"
	"sluice/handler/internal/tsql"
	"sluice/handler/internal/tsql/tsqltest"
)

var (
	updateScripts = flag.Bool("update-scripts", false, "rewrite testdata/external")
	engineNames   = []string{"serverless", "dedicated", "polybase", "sqlserver", "fabric"}
)

func engineNamed(t testing.TB, name string) tsql.Engine {
	t.Helper()
	engine, err := tsql.ParseEngine(name)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func onEachEngine(t *testing.T, test func(*testing.T, tsql.Engine)) {
	for _, name := range engineNames {
		t.Run(name, func(t *testing.T) { test(t, engineNamed(t, name)) })
	}
}

// salesTable has a column of every type and width.
func salesTable() tsql.ExternalTable {
	return tsql.ExternalTable{
		Name:    tsql.Name{Schema: "lake", Table: "sales"},
		Account: "acct.dfs.core.windows.net", Folder: "curated/sales/v1", Owns: "curated/sales",
		Columns: []tsql.ExternalColumn{
			{Name: "Order_ID", Type: table.Type{Kind: table.Int64}},
			{Name: "Paid", Type: table.Type{Kind: table.Boolean}},
			{Name: "Weight", Type: table.Type{Kind: table.Double}},
			{Name: "Price", Type: table.Type{Kind: table.Decimal, Precision: 9, Scale: 2}},
			{Name: "Day", Type: table.Type{Kind: table.Date}},
			{Name: "Packed", Type: table.Type{Kind: table.Timestamp}},
			{Name: "Sent", Type: table.Type{Kind: table.TimestampTZ}},
			{Name: "Größe", Width: 12},
			{Name: "it's a [note]", Width: 257},
			{Name: "Essay", Width: 8001},
		},
	}
}

func TestGoldenScripts(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine tsql.Engine) {
		text := tsql.ExternalTable{
			Name: tsql.Name{Schema: "dbo", Table: "raw"}, Folder: "raw/o'brien/売上", Columns: salesTable().Columns[:2],
			Text: &tsql.TextFormat{Delimiter: "|", SkipLines: 1},
		}
		if engine.Text.Quotes {
			text.Text.Quote = `"`
		}
		scripts := map[string]func() (string, error){
			"parquet": func() (string, error) { return engine.Script(salesTable()) },
			"setup":   func() (string, error) { return engine.Setup(salesTable(), "lake", "sluice-app") },
		}
		if engine.Text.Exists {
			scripts["text"] = func() (string, error) { return engine.Script(text) }
		}
		for kind, write := range scripts {
			got, err := write()
			file := filepath.Join("testdata", "external", engine.Name+"-"+kind+".sql")
			if err == nil && *updateScripts {
				err = os.WriteFile(file, []byte(got), 0o666)
			}
			if want, _ := os.ReadFile(file); err != nil || got != string(want) {
				t.Errorf("%s differs (%v); if this is right, run with -update-scripts:\n%s", file, err, got)
			}
		}
	})
}

func runScript(t *testing.T, server *tsqltest.Server, engine tsql.Engine, external tsql.ExternalTable) error {
	t.Helper()
	script, err := engine.Script(external)
	if err != nil {
		t.Fatal(err)
	}
	for batch := range strings.SplitSeq(strings.TrimSuffix(script, "\nGO\n"), "\nGO\n") {
		if _, err := server.DB.ExecContext(t.Context(), batch); err != nil {
			return err
		}
	}
	return nil
}

func TestScriptDropsOnlyWhatRegisterWould(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine tsql.Engine) {
		for _, c := range []struct {
			was, folder, owns string
			replaces          bool
		}{
			{"curated/sales/v1", "curated/sales/v1", "", true},
			{"curated", "curated", "", true},
			{"curated/sales/v1", "curated/sales/v2", "curated/sales", true},
			{"curated/sales/v1", "curated/sales", "", false},
			{"curated/sales/v1", "curated", "", false},
			{"curated/sales_eu/v1", "curated/sales/v1", "curated/sales", false},
			{"curated/Sales/v1", "curated/sales/v1", "curated/sales", false},
			{"other/sales/v1", "curated/sales/v1", "curated/sales", false},
		} {
			old, next := salesTable(), salesTable()
			old.Folder, next.Folder, next.Owns = c.was, c.folder, c.owns
			byHand, byRegister := tsqltest.New(t), tsqltest.New(t)
			if runScript(t, byHand, engine, old) != nil || runScript(t, byRegister, engine, old) != nil {
				t.Fatalf("%+v: the first script fails", c)
			}
			scriptErr := runScript(t, byHand, engine, next)
			_, registerErr := engine.Register(t.Context(), byRegister.DB, next)
			if (scriptErr == nil) != c.replaces || (registerErr == nil) != c.replaces {
				t.Errorf("%+v: the script gives %v, and Register %v", c, scriptErr, registerErr)
			}
			if action, _ := engine.Register(t.Context(), byHand.DB, next); c.replaces && action != tsql.Unchanged {
				t.Errorf("%+v: the script's table is then %s", c, action)
			}
		}
	})
}

func TestTextWidths(t *testing.T) {
	for _, c := range []struct {
		engine string
		width  int
		want   string
	}{
		{"serverless", 0, "varchar(256)"}, {"serverless", 256, "varchar(256)"}, {"serverless", 257, "varchar(8000)"},
		{"serverless", 8000, "varchar(8000)"}, {"serverless", 8001, "varchar(max)"},
		{"dedicated", 256, "nvarchar(256)"}, {"dedicated", 4000, "nvarchar(4000)"}, {"dedicated", 4001, "nvarchar(max)"},
	} {
		if got, err := engineNamed(t, c.engine).SQLType(tsql.ExternalColumn{Width: c.width}); got != c.want {
			t.Errorf("%+v gives %s, %v", c, got, err)
		}
	}
}

func textColumns(n, width int) (columns []tsql.ExternalColumn) {
	for i := range n {
		columns = append(columns, tsql.ExternalColumn{Name: fmt.Sprint("c", i), Width: width})
	}
	return columns
}

func TestScriptRefusals(t *testing.T) {
	type external = tsql.ExternalTable
	for _, c := range []struct {
		engine string
		change func(*external)
		code   table.Code
		says   string
	}{
		{"serverless", func(x *external) { x.Folder = "/" }, table.BadRequest, "needs a folder"},
		{"serverless", func(x *external) { x.Folder = "raw/a*" }, table.BadRequest, "wildcard"},
		{"serverless", func(x *external) { x.Name.Table = strings.Repeat("t", 101) }, table.BadRequest, "100 characters"},
		{"serverless", func(x *external) { x.Collation = "Latin1_General_CI_AS" }, table.BadRequest, "_UTF8"},
		{"dedicated", func(x *external) { x.Collation = "x; DROP TABLE y" }, table.BadRequest, "is not the name of one"},
		{"serverless", func(x *external) { x.Columns = nil }, tsql.Unreadable, "no columns"},
		{"serverless", func(x *external) { x.Columns[1].Name = "ORDER_id" }, tsql.Unreadable, "one name in SQL"},
		{"serverless", func(x *external) { x.Columns[1].Name = "Order_ID " }, tsql.Unreadable, "one name in SQL"},
		{"serverless", func(x *external) { x.Columns[0].Name = "a\nGO\nb" }, tsql.Unreadable, "control character"},
		{"serverless", func(x *external) { x.Columns = textColumns(1025, 1) }, table.TooLarge, "1025 columns"},
		{"dedicated", func(x *external) { x.Columns = textColumns(126, 4000) }, table.TooLarge, "1008000 bytes"},
		{"dedicated", func(x *external) { x.Columns[5].Stored = "TIMESTAMP_MICROS" }, tsql.Unreadable, `"Packed" is TIMESTAMP_MICROS`},
		{"dedicated", func(x *external) { x.Text = &tsql.TextFormat{Delimiter: ","} }, tsql.Unreadable, "only Parquet"},
		{"fabric", func(x *external) { x.Text = &tsql.TextFormat{Delimiter: ",", Gzip: true} }, tsql.Unreadable, "gzip"},
		{"polybase", func(x *external) { x.Text = &tsql.TextFormat{Delimiter: ",", SkipLines: 15} }, tsql.Unreadable, "line 16"},
		{"polybase", func(x *external) { x.Text = &tsql.TextFormat{Delimiter: "§"} }, tsql.Unreadable, "ASCII"},
	} {
		t.Run(c.says, func(t *testing.T) {
			changed := salesTable()
			c.change(&changed)
			_, err := engineNamed(t, c.engine).Script(changed)
			wantFailure(t, err, c.code, c.says)
		})
	}
}

func TestDelimitersThatLookLikeEscapes(t *testing.T) {
	for delimiter, want := range map[string]string{"\t": `'\t'`, "'": `''''`, "~|~": `'~|~'`, "\x01": `'0x01'`, `\t`: `'0x5c0x74'`, "0x": `'0x300x78'`} {
		got, err := engineNamed(t, "polybase").FileFormat(tsql.TextFormat{Delimiter: delimiter})
		if !strings.Contains(got, "FIELD_TERMINATOR = "+want+",") {
			t.Errorf("%q gives %s, %v", delimiter, got, err)
		}
	}
}

// FuzzNamesStayText checks that no name changes the shape of a script, and that the catalog gets each name as it is.
func FuzzNamesStayText(f *testing.F) {
	for _, text := range []string{"a", "]", "]]", "[a].[b]", "'", "''", "'); DROP TABLE x; --", "/*", "$(x)", "%27", "a b#?", `"`, "売上😀", "GO", "N'", "a@b", "a/../b", " a "} {
		f.Add(text, text, text, text)
	}
	f.Fuzz(func(t *testing.T, schema, name, column, folder string) {
		for _, engineName := range engineNames {
			engine := engineNamed(t, engineName)
			build := func(schema, name, column, folder string) tsql.ExternalTable {
				return tsql.ExternalTable{
					Name: tsql.Name{Schema: schema, Table: name}, Account: "acct.dfs.core.windows.net",
					Folder: "raw/" + folder, Columns: []tsql.ExternalColumn{{Name: column}},
				}
			}
			plain, odd := build("s", "t", "c", "f"), build(schema, name, column, folder)
			if _, err := engine.Script(odd); err != nil {
				return
			}
			if got, want := shapes(engine, odd, column), shapes(engine, plain, "user"); !slices.Equal(got, want) {
				t.Fatalf("%s: the shapes are\n%q, want\n%q", engineName, got, want)
			}
			server := tsqltest.New(t)
			for _, want := range []tsql.Action{tsql.Created, tsql.Unchanged} {
				if got, err := engine.Register(t.Context(), server.DB, odd); got != want {
					t.Fatalf("%s: the table is %q (%v), want %s", engineName, got, err, want)
				}
			}
			if found, ok := server.Table(schema, name); !ok || found.Columns[0].Name != column {
				t.Fatalf("%s: the catalog holds %+v", engineName, found)
			}
		}
	})
}

func shapes(engine tsql.Engine, external tsql.ExternalTable, user string) []string {
	script, _ := engine.Script(external)
	setup, _ := engine.Setup(external, user, user)
	scriptShape, _ := tsqltest.Lex(script)
	setupShape, _ := tsqltest.Lex(setup)
	return []string{scriptShape, setupShape}
}
