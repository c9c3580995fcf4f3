package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"sluice/handler/internal/lake"
	"sluice/handler/internal/ops"
	"sluice/handler/internal/table"
)

// format is the version of the files and messages that this package writes.
const format = 1

// The statuses of a job that has not ended as ops.Succeeded or ops.Failed.
const (
	Queued  = "queued"
	Running = "running"
)

// GaveUp is the code of a job that never reached a result.
const GaveUp table.Code = "job-gave-up"

// Job is what a caller sees of a job.
type Job struct {
	ID        string          `json:"jobId"`
	Operation string          `json:"operation"`
	Status    string          `json:"status"`
	Progress  Progress        `json:"progress"`
	Created   time.Time       `json:"created"`
	Updated   time.Time       `json:"updated"`
	Error     *table.Error    `json:"error,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"` // the operation's answer
}

// Progress counts bytes of input, or the files of a job that is spread over workers.
type Progress struct {
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	Unit  string `json:"unit"`
}

const (
	inBytes = "bytes"
	inFiles = "files"
)

func (j *Job) ended() bool { return j.Status == ops.Succeeded || j.Status == ops.Failed }

// record is a job's file in the lake.
type record struct {
	Format int `json:"format"`
	Job
	Request json.RawMessage `json:"request"`
	// Submission counts the times that a caller started the job, and Attempt the times that a worker did.
	// Messages and workers of earlier ones change nothing.
	Submission int    `json:"submission"`
	Attempt    int    `json:"attempt"`
	LastFault  string `json:"lastFault,omitempty"` // why the last attempt is being repeated
}

// spread reports whether the job's work is now with one message for each of its files.
func (j *record) spread() bool { return j.Progress.Unit == inFiles }

// awaits reports whether the job still depends on its own message m.
func (j *record) awaits(m message) bool {
	return j.ID != "" && j.Submission == m.Submission && !j.ended() && !j.spread()
}

func (j *record) fail(why string) {
	j.Status = ops.Failed
	j.Error = table.Errorf(GaveUp, "job %s gave up: %s; send the request again to retry it", j.ID, why)
}

var idSyntax = regexp.MustCompile(`^[\w.-]{0,127}[\w-]$`)

func checkID(id string) error {
	if !idSyntax.MatchString(id) {
		return table.Errorf(table.BadRequest, `jobId: %s must be 1 to 128 letters, digits, "_", "-" and ".", and cannot end with a dot`, table.Quote(id))
	}
	return nil
}

func (r *Runner) path(id, name string) string {
	return r.Service.Layout.State + "/jobs/" + id + "/" + name
}

// read gives a job that does not exist as a zero record, with the empty ETag.
func (r *Runner) read(ctx context.Context, id string) (job record, etag string, _ error) {
	if err := checkID(id); err != nil {
		return job, "", err
	}
	data, info, err := lake.ReadFile(ctx, r.Service.Store, r.path(id, "job.json"))
	switch {
	case errors.Is(err, lake.ErrNotFound):
		return job, "", nil
	case err != nil:
		return job, "", err
	case json.Unmarshal(data, &job) != nil || job.Format != format:
		return job, "", table.Errorf(table.BadFormat, "%s is damaged, or comes from a newer sluice; use another jobId", info.Path)
	}
	return job, info.ETag, nil
}

// update writes what change makes of a job, unless it returns false. After a lost race, change runs again.
func (r *Runner) update(ctx context.Context, id string, change func(*record) bool) (job record, changed bool, err error) {
	for {
		if job, changed, err = r.tryUpdate(ctx, id, change); !errors.Is(err, lake.ErrChanged) {
			return job, changed, err
		}
	}
}

func (r *Runner) tryUpdate(ctx context.Context, id string, change func(*record) bool) (record, bool, error) {
	job, etag, err := r.read(ctx, id)
	if err != nil || !change(&job) {
		return job, false, err
	}
	job.Updated = r.Service.Now().UTC()
	data, err := json.Marshal(job)
	if err != nil {
		return job, false, fmt.Errorf("encode job %s: %w", id, err)
	}
	_, err = lake.WriteFile(ctx, r.Service.Store, r.path(id, "job.json"), data, lake.IfStill(etag))
	return job, err == nil, err
}
