package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
	"sluice/handler/internal/table"
)

// ingestion is the work on one source. Each attempt starts from what the lake holds, and ends by saving the
// receipt on the condition that it is still the one that the attempt read.
type ingestion struct {
	*effort
	Arrival
	locked bool
	// written are the parts that earlier attempts may have left, which a rival's receipt knows nothing of.
	written []catalog.Output

	rules   catalog.Rules
	receipt *catalog.Receipt
	in      *input
	result  *IngestResult
}

// lockedBytes is the size from which a second delivery waits for the first, and does not do the work again.
const lockedBytes = 8 << 20

var errWantsLock = errors.New("the source is large enough to lock")

func (j *ingestion) run(ctx context.Context) (*IngestResult, error) {
	err := j.persist(ctx, func() error { return j.attempt(ctx) })
	if errors.Is(err, errWantsLock) {
		held, release, err := lake.Lock(ctx, j.Store, j.Layout.Lock("ingest", catalog.Label(j.Path, "")))
		if err != nil {
			return j.result, err
		}
		defer release()
		j.locked = true
		return j.run(held)
	}
	j.result.Warnings = slices.Concat(j.warnings, j.result.Warnings)
	return j.result, err
}

func (j *ingestion) attempt(ctx context.Context) (err error) {
	j.result = newIngestResult()
	var badRules error
	if j.rules, badRules = j.cat.LoadRules(ctx); IsPassing(badRules) {
		return badRules
	}
	if !j.rules.IsActive(j.Path) {
		j.result.Files = []IngestedFile{{Source: j.Path, Status: fileInactive}}
		return nil
	}
	if j.receipt, err = j.cat.LoadReceipt(ctx, j.Path); err != nil {
		return err
	}
	j.in, err = j.openFile(ctx, lake.Info{Path: j.Path})
	if unreadable, ok := errors.AsType[*fileError](err); ok && !IsPassing(err) {
		j.in = &input{file: unreadable.file}
	} else if errors.Is(err, lake.ErrNotFound) {
		return cmp.Or(j.vanished(ctx), err)
	} else if err != nil {
		return err
	}
	defer j.in.close()
	if done, err := j.isDone(ctx, badRules == nil); err != nil {
		return err
	} else if done {
		return j.unchanged(ctx)
	}
	if err = cmp.Or(err, badRules); err != nil {
		return j.conclude(ctx, j.receipt.Outputs, nil, err)
	}
	if j.in.weight() > lockedBytes && !j.locked {
		return errWantsLock
	}
	return j.publish(ctx)
}

// isDone reports whether this version needs no more work. One that was held back is always tried again.
func (j *ingestion) isDone(ctx context.Context, knowsRules bool) (bool, error) {
	switch r := j.receipt; {
	case r.ETag != j.in.file.ETag:
		return false, nil
	case r.Status == catalog.Forgotten:
		return !j.named, nil
	case r.Status != catalog.Published, j.Backfill && knowsRules && r.Rules != j.rules.Fingerprint(j.Path):
		return false, nil
	}
	present, err := j.present(ctx, j.Path, j.receipt.Outputs)
	return err == nil && len(present) == len(j.receipt.Outputs), err
}

// unchanged finishes whatever a worker that was killed after the receipt left undone.
func (j *ingestion) unchanged(ctx context.Context) error {
	if err := j.tidy(ctx); err != nil {
		return err
	}
	for _, o := range j.receipt.Outputs {
		contract, err := j.cat.LoadContract(ctx, o.Table)
		if err == nil {
			contract, err = j.register(ctx, contract)
		}
		if err != nil {
			return err
		}
		j.count(o, contract)
	}
	status := string(j.receipt.Status)
	if j.receipt.Status == catalog.Published {
		status = fileUnchanged
	}
	j.result.Files = []IngestedFile{{Source: j.Path, Status: status, Rows: j.receipt.Rows()}}
	j.warn(j.receipt.Warnings)
	return nil
}

// tidy removes the parts that a finished receipt does not list.
func (j *ingestion) tidy(ctx context.Context) error {
	loose := len(j.receipt.Loose)
	if j.receipt.SetOutputs(j.receipt.Outputs, j.written...); len(j.receipt.Loose) > loose {
		if err := j.cat.Save(ctx, j.receipt); err != nil {
			return err
		}
	}
	return j.removeLoose(ctx, j.receipt)
}

// vanished settles the receipt of a source that is gone. Its rows stay, those of an unfinished ingest too.
func (j *ingestion) vanished(ctx context.Context) error {
	r := j.receipt
	if r.Status != catalog.Working && r.Status != catalog.Waiting {
		return j.tidy(ctx)
	}
	landed, err := j.present(ctx, j.Path, r.Loose)
	if err != nil {
		return err
	}
	r.SetOutputs(slices.Concat(r.Outputs, landed), j.written...)
	r.Status, r.At, r.Error = catalog.Published, j.Now().UTC(), nil
	if len(landed) == 0 {
		r.Status, r.Error = catalog.Failed, table.Errorf(table.NotFound, "%s was deleted or moved before it was published; upload it again, or forget it", j.Path)
	}
	if err := j.cat.Save(ctx, r); err != nil {
		return err
	}
	return j.removeLoose(ctx, r)
}

// publish offers each sheet, or the whole of another file, to its table. One that is held back stops no other.
func (j *ingestion) publish(ctx context.Context) error {
	ctx, done, err := awaitTurn(ctx, j.in.weight())
	if err != nil {
		return err
	}
	defer done()
	j.in.hashed = true
	destinations, err := j.destinations(ctx, j.rules, j.in)
	if err != nil {
		return j.conclude(ctx, j.receipt.Outputs, nil, err)
	}
	earlier := j.receipt.Outputs
	var outputs []catalog.Output
	var warnings []table.Warning
	var failure error
	for _, d := range destinations {
		p := &publication{ingestion: j, destination: d}
		switch err := p.run(ctx); {
		case IsPassing(err):
			return err
		case err != nil:
			failure = cmp.Or(failure, about(d.name(j.Path), err))
		case p.output.Part != "":
			outputs = append(outputs, p.output)
		}
		for _, w := range p.warnings {
			if d.sheet != "" {
				w.Message = "sheet " + d.sheet + ": " + w.Message
			}
			warnings = append(warnings, w)
		}
	}
	for _, o := range earlier {
		// While anything is held back, nothing old goes unless its replacement is in: a sheet may have been renamed.
		if failure != nil && !slices.ContainsFunc(outputs, func(now catalog.Output) bool { return now.Is(o) || now.Sheet == o.Sheet }) {
			outputs = append(outputs, o)
		} else if o.Part != catalog.SnapshotPart {
			j.result.ReplacedRows += o.Rows
		}
	}
	if len(outputs) > 0 && failure == nil {
		renamed, err := j.settleCopy(ctx)
		if err != nil {
			return err
		}
		warnings = append(warnings, renamed...)
	}
	return j.conclude(ctx, outputs, warnings, failure)
}

// conclude saves the receipt, and returns the failure.
func (j *ingestion) conclude(ctx context.Context, outputs []catalog.Output, warnings []table.Warning, failure error) error {
	if IsPassing(failure) {
		return failure
	}
	r, before := j.receipt, *j.receipt
	j.stamp(catalog.Published)
	r.SetOutputs(outputs, j.written...)
	if r.Warnings = warnings; failure != nil {
		r.Error = Explain(about(j.Path, failure))
		r.Status = statusFor(r.Error.Code)
	} else if len(outputs) == 0 {
		r.Status = catalog.Superseded
	}
	if err := j.cat.Save(ctx, r); err != nil {
		return err
	}
	if failure != nil && r.Error.Code != Rebuilding && (before.ETag != r.ETag || before.Status != r.Status) {
		j.logUnpublished(r)
	}
	j.result.Files = []IngestedFile{{Source: j.Path, Status: string(r.Status), Rows: j.result.Rows, Error: r.Error}}
	j.warn(warnings)
	return cmp.Or(j.removeLoose(ctx, r), j.lookAgain(ctx), failure)
}

// lookAgain covers a rebuild that ended, and caught up, just before this file's receipt said that it waits.
func (j *ingestion) lookAgain(ctx context.Context) error {
	for name := range j.stalled {
		if contract, err := j.cat.LoadContract(ctx, name); err != nil || contract.Next == nil {
			delete(j.stalled, name)
			return cmp.Or(err, lake.ErrChanged)
		}
	}
	return nil
}

func (j *ingestion) stamp(status catalog.Status) {
	r := j.receipt
	r.Status, r.ETag, r.At, r.Error = status, j.in.file.ETag, j.Now().UTC(), nil
	r.Table, r.Rules = j.rules.For(j.Path, "").Table, j.rules.Fingerprint(j.Path)
}

func statusFor(code table.Code) catalog.Status {
	switch {
	case catalog.IsAllowable(code), code == NeedsRebuild:
		return catalog.Quarantined
	case code == Rebuilding, code == RegistrationPending, code == catalog.BadRules:
		return catalog.Waiting
	}
	return catalog.Failed
}

// count adds an output to the result.
func (j *ingestion) count(o catalog.Output, contract *catalog.Contract) {
	one := j.tableResult(contract)
	one.Rows, one.RejectedRows, one.Outputs = o.Rows, o.RejectedRows, []string{j.Layout.Folder(contract) + "/" + o.Part}
	j.result.Add(one)
}

func (j *ingestion) warn(warnings []table.Warning) {
	for _, w := range warnings {
		j.result.Warnings = append(j.result.Warnings, table.Warnf(w.Code, "%s: %s", j.Path, w.Message))
	}
}
