package ops

// All lists the operations, in the order in which help shows them.
func All() []Operation {
	return []Operation{}
}
