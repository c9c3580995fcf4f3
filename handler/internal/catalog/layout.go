// Package catalog keeps what sluice knows about a lake, in the lake: rules, table contracts and receipts.
package catalog

import (
	"regexp"
	"strings"

	"sluice/handler/internal/table"
)

// Layout names the three areas of a lake, each as container[/prefix].
type Layout struct {
	Landing string // uploads
	Curated string // tables
	State   string // sluice's own files
}

// DefaultLayout is the layout of a lake whose settings name no other.
var DefaultLayout = Layout{Landing: "landing", Curated: "curated", State: "sluice"}

// Check refuses areas that overlap, since sluice would then ingest its own output.
func (l Layout) Check() error {
	areas := []string{l.Landing, l.Curated, l.State}
	for i, area := range areas {
		for _, other := range areas[:i] {
			if area == other || Within(area, other) || Within(other, area) {
				return table.Errorf(table.BadRequest, "the lake's areas %s and %s overlap; "+
					"give SLUICE_LANDING, SLUICE_CURATED and SLUICE_STATE a folder each", table.Quote(other), table.Quote(area))
			}
		}
	}
	return nil
}

// Within reports whether path lies under folder.
func Within(path, folder string) bool { return strings.HasPrefix(path, folder+"/") }

// Contract is the path of a table's contract.
func (l Layout) Contract(table string) string { return l.State + "/tables/" + table + ".json" }

// Rejects is the path of the bad rows that were met in making a file.
func (l Layout) Rejects(target string) string { return l.State + "/rejects/" + target + ".jsonl" }

var generationSyntax = regexp.MustCompile(`^v[1-9]\d*/`)

// IsInGeneration reports whether a path below a table's folder is one that ingest would use.
func IsInGeneration(belowTable string) bool { return generationSyntax.MatchString(belowTable) }
