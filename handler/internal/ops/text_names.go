package ops

import (
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"sluice/handler/internal/tsql"

	"sluice/handler/internal/table"
)

func isSQL(source string) bool { return strings.HasPrefix(strings.ToLower(source), formatSQL+":") }

func isGzipName(name string) bool { return strings.EqualFold(path.Ext(name), ".gz") }

// stem names the files that are made of a source: by its table, its sheet, or its file less the extension.
func stem(source string) string {
	file, name := table.CutSheet(source)
	if isSQL(source) {
		parsed, _ := tsql.ParseName(source[len(formatSQL+":"):]) // opening the source reports a bad name
		name = parsed.Table
	} else if name == "" {
		if name = filepath.Base(file); isGzipName(name) {
			name = name[:len(name)-len(".gz")]
		}
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
}

// asFolder ends a path with one slash.
func asFolder(path string) string { return strings.TrimRight(filepath.ToSlash(path), "/") + "/" }

// isInside reports whether a path lies below a folder, and is not that folder.
func (s *Service) isInside(path, folder string) bool {
	if !s.hasLake() {
		path, _ = filepath.Abs(path)
		folder, _ = filepath.Abs(folder)
	}
	path, folder = asFolder(path), asFolder(folder)
	return path != folder && strings.HasPrefix(path, folder)
}
