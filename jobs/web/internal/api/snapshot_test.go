package api

import (
	"fmt"
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/dueq-go/dueq/internal/testkit/snapshot"
)

// Other tests hold the description against the routes, their fields and their answers.
func TestReleasedRoutesStay(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, route := range routes {
		name, operation := route.Method+" "+route.Path, operationOf(route)
		lines = append(lines, name)
		for _, parameter := range route.Query {
			lines = append(lines, name+" ?"+parameter)
		}
		if body := operation.RequestBody; body != nil {
			for _, media := range body.Value.Content {
				lines = append(lines, fieldLines(name+" takes ", media.Schema)...)
				lines = append(lines, fmt.Sprint(name, " requires ", slices.Sorted(slices.Values(media.Schema.Value.Required))))
			}
		}
		for status, response := range operation.Responses.Map() {
			for _, media := range response.Value.Content {
				if status[0] == '2' {
					lines = append(lines, fieldLines(name+" answers "+status+" ", media.Schema)...)
				}
			}
		}
	}
	for name, schema := range spec().Components.Schemas {
		lines = append(lines, fieldLines(name, &openapi3.SchemaRef{Value: schema.Value})...)
	}
	snapshot.Check(t, "testdata/released.txt", lines)
}

// fieldLines describes a schema down to the named ones that it refers to.
func fieldLines(path string, s *openapi3.SchemaRef) []string {
	if s == nil {
		return nil
	}
	if s.Ref != "" {
		return []string{path + " " + s.Ref}
	}
	var lines []string
	for _, kind := range s.Value.Type.Slice() {
		lines = append(lines, path+" "+kind)
	}
	for _, word := range s.Value.Enum {
		lines = append(lines, fmt.Sprint(path, " = ", word))
	}
	for name, field := range s.Value.Properties {
		lines = append(append(lines, path+"."+name), fieldLines(path+"."+name, field)...)
	}
	for _, part := range s.Value.AllOf {
		lines = append(lines, fieldLines(path, part)...)
	}
	return append(lines, fieldLines(path+"[]", s.Value.Items)...)
}
