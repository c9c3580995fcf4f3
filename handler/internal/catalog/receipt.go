package catalog

import (
	"context"
	"slices"
	"time"

	"sluice/handler/internal/table"
)

// Status is where a source stands.
type Status string

// The statuses of a receipt.
const (
	Published   Status = "published"
	Quarantined Status = "quarantined" // it would harm its table
	Failed      Status = "failed"      // it cannot be read
	Waiting     Status = "waiting"     // for the rules to be fixed, a rebuild, or the SQL engine
	Working     Status = "working"     // its parts are being published, or its worker was killed
	Superseded  Status = "superseded"  // a later file is the table's snapshot
	Renamed     Status = "renamed"     // its rows now stand under another path
	Forgotten   Status = "forgotten"
)

// NeedsAttention reports whether the source's newest version is not in its table, though it should be.
func (s Status) NeedsAttention() bool {
	return slices.Contains([]Status{Quarantined, Failed, Waiting, Working}, s)
}

// Receipt tells what became of the newest version of a source that sluice has seen.
type Receipt struct {
	Document
	Source string    `json:"source"`
	ETag   string    `json:"etag"`
	Status Status    `json:"status"`
	At     time.Time `json:"at"`
	Table  string    `json:"table,omitempty"`  // the one that the rules chose; a workbook's tables start with it
	Rules  string    `json:"rules,omitempty"`  // the fingerprint of those that applied
	Digest string    `json:"sha256,omitempty"` // of the content that the outputs came from

	// Outputs are the source's parts. While a new version is held back, they are those of the last good one.
	Outputs []Output `json:"outputs,omitempty"`
	// Loose are parts that may exist and are no outputs: about to be written while the status is working,
	// and otherwise to be removed. So no part is ever unaccounted for, wherever a worker is killed.
	Loose []Output `json:"loose,omitempty"`
	// CopyOf is a source that had the same content, and that still existed.
	CopyOf string `json:"copyOf,omitempty"`

	Warnings []table.Warning `json:"warnings,omitempty"`
	Error    *table.Error    `json:"error,omitempty"`
}

// Output is a part, by a name that it keeps from one generation to the next.
type Output struct {
	Table        string `json:"table"`
	Part         string `json:"part"`
	Sheet        string `json:"sheet,omitempty"`
	Rows         int64  `json:"rows"`
	RejectedRows int64  `json:"rejectedRows,omitempty"`
	Rejects      string `json:"rejects,omitempty"` // the file of bad rows
}

// Is reports whether two outputs are the same part.
func (o Output) Is(other Output) bool { return o.Table == other.Table && o.Part == other.Part }

// Rows adds up the outputs.
func (r *Receipt) Rows() (rows int64) {
	for _, o := range r.Outputs {
		rows += o.Rows
	}
	return rows
}

// SetOutputs makes these the outputs. Every other part that the receipt knew of, and each of also, becomes loose.
func (r *Receipt) SetOutputs(outputs []Output, also ...Output) {
	known := slices.Concat(r.Outputs, r.Loose, also)
	r.Outputs, r.Loose = outputs, nil
	for _, o := range known {
		if !slices.ContainsFunc(outputs, o.Is) && !slices.ContainsFunc(r.Loose, o.Is) {
			r.Loose = append(r.Loose, o)
		}
	}
}

// LoadReceipt reads a source's receipt. That of a new source has no status, and does not exist until it is saved.
func (c Catalog) LoadReceipt(ctx context.Context, source string) (*Receipt, error) {
	receipt := &Receipt{Source: source}
	return receipt, c.Load(ctx, c.Receipt(source), receipt)
}

// Receipts reads those of all sources.
func (c Catalog) Receipts(ctx context.Context) ([]*Receipt, error) {
	return loadAll[Receipt](ctx, c, c.receipts())
}

// Sighting is the last source in which a table met some content. It is how a renamed source is recognised.
type Sighting struct {
	Document
	Source string `json:"source"`
}

// LoadSighting reads the sighting of the content that has this digest.
func (c Catalog) LoadSighting(ctx context.Context, table, digest string) (*Sighting, error) {
	sighting := new(Sighting)
	return sighting, c.Load(ctx, c.State+"/content/"+table+"/"+digest+".json", sighting)
}
