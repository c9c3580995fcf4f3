package ops

// All lists the operations, in the order in which help shows them.
func All() []Operation {
	return []Operation{
		define(Operation{
			Name: "convert", Summary: "Write one source as one Parquet file", Writes: true,
			Example: "sluice convert orders.csv orders.parquet --date-order dmy",
		}, (*Service).Convert),
	}
}
