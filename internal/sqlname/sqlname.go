// Package sqlname checks and quotes the name of a SQL table.
package sqlname

import (
	"slices"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
)

// Outbox is the default name of an outbox's table.
const Outbox = "dueq_outbox"

// Check checks NAME or SCHEMA.NAME.
func Check(name string) error {
	if err := (record.Limits{Name: 200}).CheckName("table name", name); err != nil {
		return err
	}
	// A driver that fills in placeholders itself would take a ? for one.
	if parts := strings.Split(name, "."); len(parts) > 2 || slices.Contains(parts, "") || strings.Contains(name, "?") {
		return record.Invalid("%q cannot name the table: write NAME or SCHEMA.NAME, with no other dot and no question mark", name)
	}
	return nil
}

// Quote puts the database's quote around each part of a name.
func Quote(name, quote string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = quote + strings.ReplaceAll(part, quote, quote+quote) + quote
	}
	return strings.Join(parts, ".")
}
