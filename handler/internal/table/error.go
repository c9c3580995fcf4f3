package table

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Code names a kind of failure or warning. Programs branch on it, so a code never changes.
type Code string

// Failures that any operation can meet. Packages declare their own beside the code that finds them;
// a code that is not listed in the host's status table means that the data is at fault.
const (
	BadRequest  Code = "bad-request" // the caller is at fault
	NotFound    Code = "not-found"
	TooLarge    Code = "too-large"   // past a stated limit
	Unavailable Code = "unavailable" // a passing fault: try again
	BadRow      Code = "bad-row"
	BadValue    Code = "bad-value"
	BadEncoding Code = "bad-encoding"
	BadFormat   Code = "bad-format" // not a kind of file that sluice reads
	EmptyFile   Code = "empty-file"
)

// Error is a failure whose cause is known. Any other error counts as a passing fault.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Errorf makes an Error. Its message names the line, column and value, and what to do next;
// the operation puts the file's name in front.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Warning tells of something that was changed, skipped or left in doubt by work that succeeded.
type Warning struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Warnf makes a Warning.
func Warnf(code Code, format string, args ...any) Warning {
	return Warning{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Quote shows a user's text in a message: escaped, and cut short if it is long.
func Quote[T string | []byte](text T) string {
	const most = 120
	if len(text) <= most {
		return strconv.Quote(string(text))
	}
	end := most
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "..."
}

// Count spells a number of things, as in "1 row" and "2 rows".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
