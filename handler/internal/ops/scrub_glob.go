package ops

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sluice/handler/internal/lake"
	"sluice/handler/internal/parallel"
	"sluice/handler/internal/table"
)

// glob scrubs every file that it can, and then fails if any did.
func (j *scrubbing) glob(ctx context.Context, pattern, sheet string) (*ScrubResult, error) {
	const filesAtOnce = 4
	matches, warnings, err := j.match(ctx, filepath.ToSlash(pattern))
	if err != nil {
		return nil, err
	}
	files, err := j.pair(matches, lake.GlobRoot(filepath.ToSlash(pattern)), sheet)
	if err != nil {
		return nil, err
	}
	var working parallel.Group
	working.SetLimit(filesAtOnce)
	for i, f := range files {
		working.Go(func() (err error) {
			if files[i], err = j.file(ctx, f.Source, f.Target); err != nil {
				files[i] = ScrubbedFile{Source: f.Source, Status: Failed, Target: f.Target, Error: Explain(err)}
			}
			return nil
		})
	}
	if err := working.Wait(); err != nil {
		return nil, err
	}

	result := sumScrubbed(files)
	result.Warnings = warnings
	var failures []*table.Error
	for _, f := range files {
		if f.format != "" && f.format != result.SQL {
			f.warnings = append(f.warnings, table.Warnf("format-differs", "the file format does not fit it, since only some files "+
				"have a header or are gzip (see the targetHeader option)"))
		}
		if result.Warnings = append(result.Warnings, warningsAbout(f.Source, f.warnings)...); f.Error != nil {
			failures = append(failures, f.Error)
		}
	}
	if len(failures) == 0 {
		return result, nil
	}
	// A passing fault comes first, so that the caller tries again.
	shown := failures[max(0, slices.IndexFunc(failures, func(e *table.Error) bool { return IsPassing(e) }))]
	return result, fmt.Errorf("%d of %s failed; %w", len(failures), table.Count(len(files), "file"), shown)
}

// match lists the sources, which are neither work files nor an earlier run's output.
func (j *scrubbing) match(ctx context.Context, pattern string) (sources []string, warnings []table.Warning, _ error) {
	matches, err := j.matching(ctx, pattern)
	if err != nil {
		return nil, nil, err
	}
	holdsOutput := !j.InPlace && j.isInside(j.Target, lake.GlobRoot(pattern))
	var workFiles []string
	for _, m := range matches {
		switch {
		case holdsOutput && j.isInside(m.Path, j.Target):
		case isWorkFile(pattern, m.Path):
			workFiles = append(workFiles, m.Path)
		default:
			sources = append(sources, m.Path)
		}
	}
	if len(sources) == 0 {
		return nil, nil, table.Errorf(table.NotFound, "no file matches %s, apart from any that are hidden or unfinished", table.Quote(pattern))
	}
	if len(workFiles) > 0 {
		warnings = append(warnings, table.Warnf("work-files", "%s left out as hidden or unfinished; the first is %s", table.Count(len(workFiles), "file"), workFiles[0]))
	}
	return sources, warnings, nil
}

// pair gives each source its target, which keeps its place below the glob's folder.
func (j *scrubbing) pair(sources []string, root, sheet string) (files []ScrubbedFile, _ error) {
	owners := map[string]string{} // the source that is read from a path, or written to it
	for _, source := range sources {
		owners[j.absolute(source)] = source
	}
	for _, source := range sources {
		f := ScrubbedFile{Source: source, Target: source}
		if !j.InPlace {
			subfolder, _ := path.Split(strings.TrimPrefix(source, root))
			f.Target = asFolder(j.Target) + subfolder + textName(source)
		}
		switch other, taken := owners[j.absolute(f.Target)]; {
		case !taken, other == source:
		case j.isSameFile(other, f.Target):
			return nil, table.Errorf(table.BadRequest, "%s would be written over %s, which is a source too; choose another target", source, other)
		default:
			return nil, table.Errorf(table.BadRequest, "%s and %s would both be written to %s; scrub them one by one", other, source, f.Target)
		}
		if owners[j.absolute(f.Target)] = source; sheet != "" {
			f.Source += "#" + sheet
		}
		files = append(files, f)
	}
	return files, nil
}
