package tsql

import (
	"cmp"
	"slices"

	"sluice/handler/internal/table"
)

// Engine is a kind of server that queries files in the lake. All that differs between kinds is here.
type Engine struct {
	Name string
	// BindsByPosition means that every file of a table must have the same columns in the same order.
	// Otherwise columns are found by name, and one that a file lacks is null.
	BindsByPosition bool
	// Milliseconds means that the engine reads no finer timestamps from Parquet.
	Milliseconds bool
}

var engines = []Engine{
	{Name: "serverless"},
	{Name: "dedicated", BindsByPosition: true, Milliseconds: true},
	{Name: "polybase", BindsByPosition: true, Milliseconds: true},
	{Name: "sqlserver", BindsByPosition: true},
	{Name: "fabric"},
}

// ParseEngine finds an engine by its name, in any case. The empty name is serverless.
func ParseEngine(name string) (Engine, error) {
	names := make([]string, len(engines))
	for i, e := range engines {
		names[i] = e.Name
	}
	if err := table.Choose("engine", &name, names...); err != nil {
		return Engine{}, err
	}
	return engines[slices.Index(names, cmp.Or(name, names[0]))], nil
}
