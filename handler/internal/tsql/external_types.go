package tsql

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"sluice/handler/internal/table"
)

// longestInRow is the most bytes that a column holds unless it is declared as max.
const longestInRow = 8000

// Two types take their size from the column's width. The others stand as they are declared.
const (
	sizedText   = "text"
	sizedBinary = "binary"
)

const fixedBytes = "FIXED_LEN_BYTE_ARRAY"

var kindDeclarations = map[table.Kind]string{
	table.String: sizedText, table.Boolean: "bit", table.Int64: "bigint", table.Double: "float",
	table.Date: "date", table.Timestamp: "datetime2(6)", table.TimestampTZ: "datetime2(6)",
}

// The Parquet types that each family of engines reads. A decimal keeps its precision and scale.
var (
	commonTypes = map[string]string{
		"BOOLEAN": "bit", "FLOAT": "real", "DOUBLE": "float",
		"INT8": "smallint", "INT16": "smallint", "INT32": "int", "INT64": "bigint",
		"UINT8": "tinyint", "UINT16": "int", "UINT32": "bigint", "UINT64": "decimal(20,0)",
		"STRING": sizedText, "ENUM": sizedText, "BYTE_ARRAY": sizedBinary, fixedBytes: sizedBinary,
		"UUID": "uniqueidentifier", "DATE": "date", "TIME_MILLIS": "time(6)",
		"TIMESTAMP_MILLIS": "datetime2(6)", "INT96": "datetime2(7)",
	}
	serverlessTypes = withCommonTypes(map[string]string{
		"TIME_MICROS": "time(6)", "TIMESTAMP_MICROS": "datetime2(6)", "JSON": sizedText, "LIST": sizedText, "MAP": sizedText,
	})
	dedicatedTypes = withCommonTypes(map[string]string{
		"JSON": "nvarchar(max)", "LIST": "varchar(max)", "MAP": "varchar(max)", "BSON": "varbinary(max)", "INTERVAL": "varchar(max)",
	})
)

func withCommonTypes(own map[string]string) map[string]string {
	maps.Copy(own, commonTypes)
	return own
}

// declaredColumn is a column as DDL declares it, or as the catalog describes it.
type declaredColumn struct{ name, sqlType, collation string }

func (c declaredColumn) String() string {
	if c.collation == "" {
		return Identifier(c.name) + " " + c.sqlType
	}
	return Identifier(c.name) + " " + c.sqlType + " COLLATE " + c.collation
}

// SQLType is the type under which the engine reads a column.
func (e Engine) SQLType(c ExternalColumn) (string, error) {
	declared := kindDeclarations[c.Type.Kind]
	if c.Stored != "" {
		declared = e.stored[c.Stored]
	}
	switch {
	case c.Type.Kind == table.Decimal:
		return c.Type.String(), nil
	case declared == "":
		return "", table.Errorf(Unreadable, "column %s is %s in Parquet, which the %s engine does not read; "+
			"write it as another type, such as text, or a timestamp in milliseconds", table.Quote(c.Name), c.Stored, e.Name)
	case c.Stored == fixedBytes && 0 < c.Width && c.Width <= longestInRow:
		return fmt.Sprintf("binary(%d)", c.Width), nil
	case declared == sizedBinary:
		return sizedType("varbinary", e.Width(c.Width)), nil
	case declared == sizedText && e.collation == "":
		return sizedType("nvarchar", e.Width(c.Width)), nil
	case declared == sizedText:
		return sizedType("varchar", e.Width(c.Width)), nil
	}
	return declared, nil
}

// IsSized reports whether a stored column's values may have any length, so that its type takes a width class.
func (e Engine) IsSized(c ExternalColumn) bool {
	return c.Stored != fixedBytes && (e.stored[c.Stored] == sizedText || e.stored[c.Stored] == sizedBinary)
}

func sizedType(name string, width int) string {
	if width == MaxWidth {
		return name + "(max)"
	}
	return fmt.Sprintf("%s(%d)", name, width)
}

// A collation cannot be quoted, so nothing but a plain word may pass for one.
var collationSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,127}$`)

// CheckCollation refuses a collation under which the engine cannot read text. The empty one is the default.
func (e Engine) CheckCollation(collation string) error {
	isUTF8 := strings.HasSuffix(strings.ToUpper(collation), "_UTF8")
	switch {
	case collation == "":
	case !collationSyntax.MatchString(collation):
		return table.Errorf(table.BadRequest, "collation: %s is not the name of one, as Latin1_General_100_BIN2_UTF8 is", table.Quote(collation))
	case e.collation != "" && !isUTF8:
		return table.Errorf(table.BadRequest, "collation: under %s the %s engine would garble all text but ASCII; "+
			"choose one that ends in _UTF8", collation, e.Name)
	}
	return nil
}

const mostExternalColumns = 1024

func (e Engine) declareColumns(t ExternalTable) ([]declaredColumn, error) {
	if err := e.CheckCollation(t.Collation); err != nil {
		return nil, err
	}
	if len(t.Columns) == 0 {
		return nil, table.Errorf(Unreadable, "the table %s would have no columns", t.Name)
	}
	if len(t.Columns) > mostExternalColumns {
		return nil, table.Errorf(table.TooLarge, "the table %s would have %d columns, and SQL takes %d; divide them among several tables",
			t.Name, len(t.Columns), mostExternalColumns)
	}
	if err := checkColumnNames(t.Columns); err != nil {
		return nil, err
	}
	columns := make([]declaredColumn, len(t.Columns))
	for i, c := range t.Columns {
		declared, err := e.SQLType(c)
		if err != nil {
			return nil, err
		}
		columns[i] = declaredColumn{name: c.Name, sqlType: declared}
		if strings.Contains(declared, "varchar") {
			columns[i].collation = cmp.Or(t.Collation, e.collation)
		}
	}
	if width := declaredRowBytes(columns); e.widestRow > 0 && width > e.widestRow {
		return nil, table.Errorf(table.TooLarge, "a row of %s would be declared as %d bytes, and the %s engine takes %d; "+
			"have fewer columns with text over %d bytes (for register, see the textWidth option)", t.Name, width, e.Name, e.widestRow, NarrowWidth)
	}
	return columns, nil
}

func checkColumnNames(columns []ExternalColumn) error {
	taken := make(map[string]string, len(columns))
	for _, c := range columns {
		if err := checkIdentifier(Unreadable, "column", c.Name, table.MaxNameLength); err != nil {
			return err
		}
		if other, repeated := taken[table.Fold(c.Name)]; repeated {
			return table.Errorf(Unreadable, "the columns %s and %s have one name in SQL; rename one", table.Quote(other), table.Quote(c.Name))
		}
		taken[table.Fold(c.Name)] = c.Name
	}
	return nil
}

var sizedSyntax = regexp.MustCompile(`^(n?)(?:varchar|varbinary|binary)\((\d+)\)$`)

// declaredRowBytes counts the sized columns. The others are too small to matter, or are stored outside the row.
func declaredRowBytes(columns []declaredColumn) (total int) {
	for _, c := range columns {
		if m := sizedSyntax.FindStringSubmatch(c.sqlType); m != nil {
			size, _ := strconv.Atoi(m[2])
			total += size << len(m[1])
		}
	}
	return total
}
