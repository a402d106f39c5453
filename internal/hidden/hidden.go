// Package hidden lets dueq's packages share the insides of a public type
// without exporting them to applications.
package hidden

// A Box is embedded in a public struct under an unexported alias. It holds a value
// that only packages of this module can reach.
type Box[T any] struct{ value T }

func (b *Box[T]) open() *T { return &b.value }

// Open returns the value in the Box that owner embeds.
func Open[T any](owner interface{ open() *T }) *T { return owner.open() }
