package ops

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"sluice/handler/internal/lake"
)

// matching lists a glob's files in order of path, less the rejects that sluice has put beside them.
func (s *Service) matching(ctx context.Context, glob string) ([]lake.Info, error) {
	if err := s.checkPath(glob); err != nil {
		return nil, err
	}
	files, err := lake.Collect(lake.Glob(ctx, s.Store, glob))
	return slices.DeleteFunc(files, func(f lake.Info) bool { return strings.HasSuffix(f.Path, ".rejects.jsonl") }), err
}

var workFile = regexp.MustCompile(`(?i)(^|/)([._]|~\$)|\.(tmp|part|partial|filepart|crdownload|bak)$`)

// isWorkFile reports whether a glob has matched a hidden, unfinished or backup file without asking for one.
func isWorkFile(glob, file string) bool {
	isWork := func(path string) bool {
		return workFile.MatchString(strings.TrimPrefix(strings.TrimPrefix(path, lake.GlobRoot(glob)), "./"))
	}
	return isWork(file) && !isWork(glob)
}
