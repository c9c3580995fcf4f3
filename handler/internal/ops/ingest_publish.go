package ops

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
	"sluice/handler/internal/parquetfile"
	"sluice/handler/internal/table"
	"sluice/handler/internal/tsql"
)

// NeedsRebuild is the code of a file that needs a table rebuilt which is too large to do so unasked.
const NeedsRebuild table.Code = "needs-rebuild"

// publication puts one file, or one sheet, in its table.
type publication struct {
	*ingestion
	destination

	contract *catalog.Contract
	path     string
	noted    string // the part's ETag, before the source was last seen to be current
	outgoing []part // what a snapshot replaces

	output   catalog.Output // zero unless it is published
	warnings []table.Warning
}

var errReshapes = errors.New("the table's other parts would have to change")

func (p *publication) run(ctx context.Context) (err error) {
	if p.contract, err = p.effort.contract(ctx, p.rule.Table); err != nil {
		return err
	}
	if !p.contract.Exists() {
		p.contract.Milliseconds = p.Engine.Milliseconds
	}
	output := catalog.Output{Table: p.rule.Table, Sheet: p.sheet}
	if output.Part, err = p.notePart(ctx); err != nil || output.Part == "" {
		return err
	}
	p.in.sheet = p.sheet
	from := origin{Source: p.Path, ETag: p.in.file.ETag, Sheet: p.sheet, LoadTime: p.Now().UTC()}
	o := newOffer(from, p.rule, p.contract.Shape, func(ctx context.Context) (*rows, error) {
		return p.in.read(ctx, p.rule.Options, p.Layout.Rejects(p.Layout.Table(output.Table)+"/"+catalog.Label(p.Path, p.sheet)))
	})
	defer o.abort()
	staged, err := o.conversion(p.Store, p.path, p.accept).Write(ctx)
	if errors.Is(err, errReshapes) {
		return p.widen(ctx, o.fit)
	} else if err != nil {
		return err
	}
	defer staged.Abort()
	output.Rows, output.RejectedRows = staged.Survey.Rows, o.last.rejected
	if err := p.agree(ctx, o.fit, staged); err != nil {
		return err
	}
	return p.commit(ctx, o, staged, output)
}

// notePart chooses the part's name, and notes its version. It is empty for a snapshot that a later one supersedes.
func (p *publication) notePart(ctx context.Context) (name string, err error) {
	folder := p.Layout.Folder(p.contract)
	if name = catalog.Label(p.Path, p.sheet) + ".parquet"; p.rule.Mode == catalog.Snapshot {
		name = catalog.SnapshotPart
		p.outgoing, err = p.readParts(ctx, folder)
		if err != nil || slices.ContainsFunc(p.outgoing, func(old part) bool { return old.Source > p.Path }) {
			return "", err
		}
		if at := slices.IndexFunc(p.outgoing, func(old part) bool { return old.name() == name }); at >= 0 {
			p.noted = p.outgoing[at].file.ETag
		}
	} else if p.noted, err = lake.Version(ctx, p.Store, folder+"/"+name); err != nil {
		return "", err
	}
	if p.path = folder + "/" + name; p.noted == "" {
		return name, nil
	}
	// The noted part may be from a version of the source that is newer than the one that is open.
	current, err := lake.Version(ctx, p.Store, p.Path)
	if err == nil && current != p.in.file.ETag {
		err = lake.ErrChanged
	}
	return name, err
}

func (p *publication) accept(fit *catalog.Fit) error {
	if p.Engine.BindsByPosition && len(fit.Added) > 0 {
		fit.Reshapes = append(fit.Reshapes, "the "+p.Engine.Name+" engine finds columns by position, and there is a new one")
	}
	if len(fit.Reshapes) > 0 && p.contract.Exists() {
		return errReshapes
	}
	return nil
}

// widen begins the rebuild after which the file will fit.
func (p *publication) widen(ctx context.Context, fit *catalog.Fit) error {
	const usualLimit = 1 << 30
	name, why := p.contract.Table, strings.Join(fit.Reshapes, ", and ")
	if refusal := p.refused[name]; refusal != nil {
		return table.Errorf(Explain(refusal).Code, "%s, but table %s cannot be rebuilt so: %v", why, name, refusal)
	}
	var size int64
	for file, err := range p.Store.List(ctx, p.Layout.Folder(p.contract)+"/") {
		if err != nil {
			return err
		}
		if size += file.Size; size >= cmp.Or(p.selfRebuildBytes, usualLimit) {
			return table.Errorf(NeedsRebuild, "%s, and table %s is too large to rebuild unasked (1 GiB or more); run: sluice ingest %s --rebuild",
				why, name, shellQuote(p.Path))
		}
	}
	p.contract.BeginRebuild(fit.Shape.Reopened(), false)
	return cmp.Or(p.cat.Save(ctx, p.contract), error(frozenError{name}))
}

// shellQuote keeps a path one word in a command that a person may paste.
func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// agree brings the contract, and the engine's columns, up to what the part needs.
func (p *publication) agree(ctx context.Context, fit *catalog.Fit, staged *parquetfile.Staged) (err error) {
	c := p.contract
	if schema := cmp.Or(p.rule.Schema, c.Schema, tsql.DefaultSchema); schema != c.Schema || !fit.Shape.Equal(c.Shape) {
		c.Schema, c.Shape = schema, fit.Shape
		if err := p.cat.Save(ctx, c); err != nil {
			return err
		}
	}
	tooNarrow := func(f table.Field) bool {
		longest := len(f.Constant)
		if f.From != table.NoColumn {
			longest = staged.Survey.Evidence[f.From].Longest
		}
		width, registered := c.Registration.Widths[f.Name]
		return f.Type.Kind == table.String && registered && longest > width
	}
	if !slices.ContainsFunc(fit.Plan, tooNarrow) {
		return nil
	}
	if c, err = p.register(ctx, c); err != nil {
		return err
	}
	if at := slices.IndexFunc(fit.Plan, tooNarrow); at >= 0 && c.Generation == p.contract.Generation {
		return table.Errorf(RegistrationPending, "column %s has to be widened in SQL first, and the next ingest or sweep tries again: %s",
			fit.Plan[at].Name, c.Registration.Pending)
	}
	return nil
}

func (p *publication) commit(ctx context.Context, o *offer, staged *parquetfile.Staged, output catalog.Output) (err error) {
	if output.RejectedRows > 0 {
		output.Rejects = o.last.path
	}
	if err := p.announce(ctx, output); err != nil {
		return err
	}
	_, setAside, err := o.last.commitRejects()
	if err != nil {
		return err
	}
	p.written = append(p.written, output)
	if _, err := staged.Commit(lake.IfStill(p.noted)); err != nil {
		return err
	}
	if err := p.removeReplaced(ctx, output); err != nil {
		return err
	}
	contract, err := p.confirmGeneration(ctx, p.contract)
	if err == nil {
		contract, err = p.register(ctx, contract)
	}
	if err != nil {
		return err
	}
	p.output, p.warnings = output, slices.Concat(o.last.Warnings(), setAside, o.fit.Warnings)
	p.count(output, contract)
	return nil
}

// announce puts a part in the receipt before it exists, and notes who had the same content before.
func (p *publication) announce(ctx context.Context, output catalog.Output) (err error) {
	r, digest := p.receipt, hex.EncodeToString(p.in.digest)
	sighting, copyOf := new(catalog.Sighting), r.CopyOf
	if r.Digest != digest {
		copyOf = ""
	}
	isSighted := output.Rows > 0 && output.Part != catalog.SnapshotPart
	if isSighted {
		if sighting, err = p.cat.LoadSighting(ctx, output.Table, digest); err != nil {
			return err
		}
		if sighting.Source != p.Path && r.Digest != digest {
			copyOf = sighting.Source
		}
	}
	isListed := slices.ContainsFunc(r.Outputs, output.Is) || r.Status == catalog.Working && slices.ContainsFunc(r.Loose, output.Is)
	if needsSaving := !isListed || copyOf != r.CopyOf && copyOf != ""; needsSaving {
		p.stamp(catalog.Working)
		r.SetOutputs(r.Outputs, output)
		r.Digest, r.CopyOf = digest, copyOf
		err = p.cat.Save(ctx, r)
	}
	if r.Digest, r.CopyOf = digest, copyOf; err != nil || !isSighted || sighting.Source == p.Path {
		return err
	}
	sighting.Source = p.Path
	return p.cat.Save(ctx, sighting)
}

// removeReplaced removes what the new part leaves without a purpose.
func (p *publication) removeReplaced(ctx context.Context, output catalog.Output) error {
	for _, old := range p.outgoing {
		if old.Source != p.Path || old.name() == output.Part {
			p.result.ReplacedRows += old.rows
		}
		if old.name() != output.Part {
			if err := p.Store.Delete(ctx, old.file.Path, lake.IfStill(old.file.ETag)); err != nil {
				return err
			}
		}
	}
	for _, old := range p.receipt.Outputs {
		if old.Is(output) && old.Rejects != "" && output.Rejects == "" {
			return p.Store.Delete(ctx, old.Rejects, lake.Always)
		}
	}
	return nil
}
