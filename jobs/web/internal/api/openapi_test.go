package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// spec is openapi.yaml, made strict: clients are told that responses can gain
// fields, but here a field that it does not name is a fault.
var spec = sync.OnceValue(func() *openapi3.T {
	doc := must(openapi3.NewLoader().LoadFromData(openAPI))
	for _, s := range doc.Components.Schemas {
		if len(s.Value.Properties) > 0 {
			s.Value.AdditionalProperties.Has = new(false)
		}
	}
	return doc
})

func operationOf(route Route) *openapi3.Operation {
	if item := spec().Paths.Value(route.Path); item != nil {
		return item.GetOperation(route.Method)
	}
	return nil
}

// conforms holds a response against the description, and the request too if it was accepted.
func (f *fixture) conforms(r *http.Request, sent string, response *http.Response, got []byte) {
	f.Helper()
	check := func(what string, media *openapi3.MediaType, body []byte) {
		f.Helper()
		var value any
		if media == nil {
			f.Errorf("%s %s: the %s is not described", r.Method, r.URL, what)
		} else if media.Schema != nil {
			if err := json.Unmarshal(body, &value); err != nil {
				f.Errorf("%s %s: the %s: %v", r.Method, r.URL, what, err)
			} else if err := media.Schema.Value.VisitJSON(value, openapi3.EnableFormatValidation()); err != nil {
				f.Errorf("%s %s: the %s: %.1000v", r.Method, r.URL, what, err)
			}
		}
	}
	described := spec().Components.Responses["Problem"]
	if response.StatusCode < 300 {
		route := routes[slices.IndexFunc(routes, func(route Route) bool {
			_, ok := route.match(segmentsOf(r.URL))
			return ok && route.Method == r.Method
		})]
		f.succeeded[route.Method+" "+route.Path] = true
		op := operationOf(route)
		described = op.Responses.Status(response.StatusCode)
		if described == nil {
			f.Fatalf("%s %s: the status %d is not described", r.Method, r.URL, response.StatusCode)
		}
		// The description leaves out that a null is taken.
		if op.RequestBody != nil && (sent != "" || op.RequestBody.Value.Required) && !strings.Contains(sent, ":null") {
			check("request", op.RequestBody.Value.Content.Get("application/json"), []byte(sent))
		}
	}
	if len(got) > 0 || len(described.Value.Content) > 0 {
		check("response", described.Value.Content[response.Header.Get("Content-Type")], got)
	}
}

func TestTheDescriptionIsValidAndServed(t *testing.T) {
	f := setup(t)
	served := f.do(200, "GET /v1/openapi.yaml", "")
	if err := must(openapi3.NewLoader().LoadFromData(served)).Validate(t.Context()); err != nil || !bytes.Equal(served, openAPI) {
		t.Errorf("the description is not the embedded one, or: %v", err)
	}
	var described []Code
	for _, code := range spec().Components.Schemas["Problem"].Value.Properties["code"].Value.Enum {
		described = append(described, Code(code.(string)))
	}
	equal(f, "codes", slices.Sorted(slices.Values(described)), slices.Sorted(maps.Keys(statuses)))
}

func TestTheDescriptionHasTheRoutesAndNoOthers(t *testing.T) {
	f := setup(t)
	var described, served []string
	for path, item := range spec().Paths.Map() {
		for method, op := range item.Operations() {
			var query []string
			for _, p := range op.Parameters {
				query = append(query, p.Value.Name)
			}
			slices.Sort(query)
			described = append(described, method+" "+path+"?"+strings.Join(query, "&"))
		}
	}
	for _, route := range Routes() {
		served = append(served, route.Method+" "+route.Path+"?"+strings.Join(slices.Sorted(slices.Values(route.Query)), "&"))
	}
	equal(f, "operations", slices.Sorted(slices.Values(described)), slices.Sorted(slices.Values(served)))
}

// The refusal of an unknown field lists the known ones.
func TestEveryRouteTakesTheDescribedFieldsAndNoOthers(t *testing.T) {
	f := setup(t)
	for _, route := range Routes() {
		request := route.Method + " " + regexp.MustCompile(`{\w+}`).ReplaceAllString(route.Path, "x")
		f.refused(invalid, `unknown parameter "zz"`, request+"?zz=1", "")
		if route.Method == http.MethodGet {
			continue
		}
		var names []string
		if body := operationOf(route).RequestBody; body != nil {
			names = slices.Sorted(maps.Keys(body.Value.Content.Get("application/json").Schema.Value.Properties))
		}
		equal(f, request, f.refused(invalid, "", request, `{"zz":1}`).Detail, `unknown field "zz": `+input.OnlyThese(names))
	}
}

func TestTheManualListsTheRoutesOfApplications(t *testing.T) {
	f := setup(t)
	var listed, served []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /v1.*?)`").FindAllSubmatch(must(os.ReadFile("../../../../docs/http-api.md")), -1) {
		listed = append(listed, string(row[1]))
	}
	for _, route := range Routes() {
		if route.Needs&access.Produce != 0 && strings.HasPrefix(route.Path, queuePath) { // openapi.yaml has the operators' routes
			served = append(served, route.Method+" "+route.Path)
		}
	}
	equal(f, "routes", listed, served)
}
