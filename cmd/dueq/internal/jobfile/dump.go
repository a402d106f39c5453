package jobfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Backslashes says what a backslash means in a table. With "", a cell is refused if the meaning of
// its backslashes is in doubt.
type Backslashes string

// The meanings.
const (
	Escaped Backslashes = "escaped" // as mysql -e, INTO OUTFILE and PostgreSQL's COPY write them
	Plain   Backslashes = "plain"
)

var (
	// onlyEscapes matches text that has backslashes, and could have got them all from a dump.
	onlyEscapes = regexp.MustCompile(`^[^\\]*(\\[\\ntr0][^\\]*)+$`)
	unescape    = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00")
	nullMarkers = []string{"NULL", `\N`}

	errEscapesInDoubt = errors.New("its backslashes may be a database's escapes: give --backslashes escaped if the file is from mysql -e or COPY, and --backslashes plain if not")
)

// undump returns a cell as it was before a database wrote it out. An export's cells are taken as
// they are.
func (t *table) undump(text string) (string, error) {
	trimmed := strings.TrimSpace(text)
	switch {
	case t.isExport:
	case slices.Contains(nullMarkers, trimmed):
		return "", fmt.Errorf("%s is a database's mark for no value: have the query give an empty text, as COALESCE(x, '') does, or write '%[1]s if it is meant", trimmed)
	case strings.HasPrefix(trimmed, "'") && slices.Contains(nullMarkers, trimmed[1:]):
		return trimmed[1:], nil
	case t.backslashes == Escaped:
		return unescape.Replace(text), nil
	case t.backslashes == "" && t.separator == "\t" && onlyEscapes.MatchString(text):
		return "", errEscapesInDoubt
	}
	return text, nil
}
