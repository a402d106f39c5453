package compat

import (
	"fmt"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/internal/testkit"
)

const module = "github.com/dueq-go/dueq/"

func load(t *testing.T, patterns ...string) (all []*types.Package) {
	t.Helper()
	harness.VisitSources("../..")
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes, Dir: "../..", Context: t.Context()}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("load %q: %v", patterns, err)
	}
	for _, p := range loaded {
		all = append(all, p.Types)
	}
	return all
}

func TestTheGoAPIChangesOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, p := range load(t, "./jobs/...", "./leader/...", "./mover/...", "./pool/...") {
		if strings.Contains(p.Path(), "/internal/") {
			continue
		}
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, strings.TrimPrefix(p.Path(), module)+": "+line)
				}
			}
		}
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") || strings.Contains(line, "redigo") {
			t.Errorf("the API shows a type that is not for users: %s", line)
		}
	}
	testkit.Golden(t, "testdata/go.txt", lines)
}

// describe returns a line for each thing about an object that a program can depend on.
func describe(object types.Object) []string {
	text := func(t types.Type) string { return typeText(t, object.Pkg()) }
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), text(o.Type()), o.Val().ExactString())}
	case *types.Func:
		return []string{"func " + o.Name() + strings.TrimPrefix(text(o.Type()), "func")}
	case *types.Var:
		return []string{"var " + o.Name() + " " + text(o.Type())}
	}
	named, ok := types.Unalias(object.Type()).(*types.Named)
	if !ok {
		return []string{"type " + object.Name() + " = " + text(types.Unalias(object.Type()))}
	}
	lines := []string{"type " + text(named) + " " + text(named.Underlying())}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		lines = []string{"type " + text(object.Type()) + " struct"}
		for f := range fields.Fields() {
			line := fmt.Sprintf("field %s.%s %s", object.Name(), f.Name(), text(f.Type()))
			if f.Embedded() {
				line += ", embedded"
			}
			if f.Exported() {
				lines = append(lines, line)
			}
		}
	}
	for m := range named.Methods() {
		if m.Exported() {
			lines = append(lines, fmt.Sprintf("method (%s) %s%s", text(m.Signature().Recv().Type()), m.Name(), strings.TrimPrefix(text(m.Type()), "func")))
		}
	}
	return lines
}

// typeText writes a type without the names of a function's own parameters, which may change.
func typeText(t types.Type, home *types.Package) string {
	qualify := func(p *types.Package) string {
		if p == home {
			return ""
		}
		return strings.TrimPrefix(p.Path(), module)
	}
	signature, ok := t.(*types.Signature)
	if !ok {
		return strings.Replace(types.TypeString(t, qualify), "internal/record.Debounce", "DebounceTimes", 1) // its alias
	}
	list := func(tuple *types.Tuple) string {
		var texts []string
		for v := range tuple.Variables() {
			texts = append(texts, typeText(v.Type(), home))
		}
		if last := len(texts) - 1; tuple == signature.Params() && signature.Variadic() {
			texts[last] = "..." + strings.TrimPrefix(texts[last], "[]")
		}
		return "(" + strings.Join(texts, ", ") + ")"
	}
	text := "func"
	for p := range signature.TypeParams().TypeParams() {
		text += "[" + p.String() + " " + typeText(p.Constraint(), home) + "]"
	}
	return text + list(signature.Params()) + strings.TrimSuffix(" "+list(signature.Results()), " ()")
}
