package relay_test

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/mover/relay"
)

const (
	phpMember  = `a:3:{s:5:"class";s:18:"app\job\CloseOrder";s:4:"args";a:2:{s:8:"order_id";i:123456;s:4:"note";s:6:"订单";}s:7:"runtime";i:1767225600;}`
	phpClass   = `app\job\CloseOrder`
	phpArgs    = `{"order_id":123456,"note":"订单"}`
	jsonMember = `{"id":"job_676bc5a01c2d34.51937204", "data":{"order_id":"ORD-001"},"created_at":1767225300}`
	hashedKey  = `[0-9a-f]{32}@1000`
)

func phpString(s string) string { return fmt.Sprintf(`s:%d:"%s";`, len(s), s) }

func TestMembersBecomeJobs(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		member, keyFrom string
		format          relay.Format
		kind, key       string // the key is a pattern
		payload         string // "" is the member
	}{
		"PHP call":             {member: phpMember, kind: phpClass, key: hashedKey, payload: phpArgs},
		"PHP, forced":          {member: phpMember, format: relay.FormatPHP, kind: phpClass, key: hashedKey, payload: phpArgs},
		"PHP, wrapped":         {member: phpString(phpMember), kind: phpClass, key: hashedKey, payload: phpArgs},
		"PHP in JSON":          {member: strconv.Quote(phpMember), kind: phpClass, key: hashedKey, payload: phpArgs},
		"PHP, null args":       {member: `a:2:{s:5:"class";s:1:"A";s:4:"args";N;}`, kind: "A", key: `a:2.*@1000`, payload: "null"},
		"PHP map":              {member: `a:1:{s:2:"id";i:7;}`, key: "7", payload: `{"id":7}`},
		"PHP integer":          {member: `i:42;`, key: "42@1000", payload: "42"},
		"JSON call":            {member: `{"class":"a\\B","args":[1, "\/"],"id":"x"}`, kind: `a\B`, key: "x", payload: `[1, "\/"]`},
		"JSON, no args":        {member: `{"class":"A","runtime":5}`, kind: "A", key: `\{.*@1000`, payload: "null"},
		"class as data":        {member: `{"id":1,"class":"economy","seat":"4A"}`, key: "1"},
		"JSON object":          {member: jsonMember, key: `job_676bc5a01c2d34\.51937204`},
		"JSON in PHP":          {member: phpString(jsonMember), key: `job_6.*04`, payload: jsonMember},
		"JSON in JSON":         {member: strconv.Quote(jsonMember), format: relay.FormatJSON, key: `job_6.*04`, payload: jsonMember},
		"long numeric id":      {member: `{"id": 12345678901234567891 }`, key: "12345678901234567891"},
		"null id":              {member: `{"id":null}`, key: `\{"id":null\}@1000`},
		"id with a NUL":        {member: `{"id":"a\u0000"}`, key: `[0-9a-f]{32}`},
		"id over the limit":    {member: `{"id":"` + strings.Repeat("x", 513) + `"}`, key: `[0-9a-f]{32}`},
		"order number":         {member: "O20190101", key: "O20190101@1000"},
		"wrapped number":       {member: phpString("O20190101"), key: "O20190101@1000", payload: "O20190101"},
		"text":                 {member: "send email", key: "send email@1000"},
		"text with brackets":   {member: "[urgent] call", key: `\[urgent\] call@1000`},
		"text with braces":     {member: "{name} paid", key: `\{name\} paid@1000`},
		"binary":               {member: "\xff\x00\n", key: hashedKey},
		"JSON after a newline": {member: "\n" + `{"id":1234}`, key: "1234"},
		"long text":            {member: strings.Repeat("x", 5000), key: hashedKey},
		"quoted, not UTF-8":    {member: "\"\xb6\xa9\"", key: hashedKey},
		"forced text":          {member: phpString("Array"), format: relay.FormatText, key: `s:5:"Array";@1000`},
		"forced empty text":    {member: "", format: relay.FormatText, key: hashedKey},
		"key from PHP":         {member: phpMember, keyFrom: "args.order_id", kind: phpClass, key: "123456", payload: phpArgs},
		"key before id":        {member: jsonMember, keyFrom: "data.order_id", key: "ORD-001"},
		"key from a list":      {member: `[{"n":["a","b"]}]`, keyFrom: "0.n.1", key: "b"},
		"key not there":        {member: jsonMember, keyFrom: "data.order_id.deeper", key: `job_6.*04`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetShop(t)
			s.cfg.Format, s.cfg.KeyFrom = tc.format, tc.keyFrom
			s.do("ZADD", 1000, tc.member)
			shown := s.preview().First[0]
			s.relay()
			s.awaitSize(0)
			ready := s.jobs(jobs.Ready)
			if len(ready) != 1 {
				t.Fatalf("ready: %+v, dead: %+v", ready, s.jobs(jobs.Dead))
			}
			j := ready[0]
			if j.Kind != cmp.Or(tc.kind, "k") || !regexp.MustCompile("^"+tc.key+"$").MatchString(j.Key) || string(j.Payload) != cmp.Or(tc.payload, tc.member) {
				t.Errorf("kind %q, key %q, payload %q", j.Kind, j.Key, j.Payload)
			}
			original := tc.member
			if tc.payload == "" {
				original = "" // it is kept only where the payload differs
			}
			if string(j.Original) != original {
				t.Errorf("the original is %q, want %q", j.Original, original)
			}
			if shown.Ref != j.Ref || !bytes.Equal(shown.Payload, j.Payload) || shown.KeyMissing != (name == "key not there") {
				t.Errorf("the preview was %+v", shown)
			}
		})
	}
}

func TestUnreadableMembersGoToDeadWhole(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		member, reason string
		format         relay.Format
	}{
		"empty":           {member: "", reason: "empty"},
		"wrapped empty":   {member: `s:0:"";`, reason: "empty"},
		"false":           {member: `b:0;`, reason: "false"},
		"Array":           {member: "Array", reason: "not encoded"},
		"igbinary":        {member: "\x00\x00\x00\x02\x14\x01", reason: "igbinary"},
		"cut PHP":         {member: phpMember[:70], reason: "serialize"},
		"cut PHP string":  {member: `s:9:"abc";`, reason: "serialize"},
		"cut JSON":        {member: jsonMember[:40], reason: "JSON"},
		"not JSON":        {member: "O1", format: relay.FormatJSON, reason: "not JSON"},
		"not PHP":         {member: jsonMember, format: relay.FormatPHP, reason: "not in PHP"},
		"class a number":  {member: `{"class":5,"args":1}`, reason: "class is 5"},
		"class empty":     {member: `{"class":null,"args":1}`, reason: "class is empty"},
		"class with tab":  {member: `{"class":"a\tb","args":1,"id":"x"}`, reason: "control character"},
		"class too long":  {member: `{"class":"` + strings.Repeat("a", 201) + `","args":1}`, reason: "limit of 200"},
		"too large":       {member: strings.Repeat("x", 3<<20), reason: "limit of 1048576"},
		"too large later": {member: `a:1:{i:0;` + phpString(strings.Repeat(`"`, 600_000)) + `}`, reason: "limit of 1048576"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetShop(t)
			s.cfg.Format = tc.format
			s.do("ZADD", 1000, tc.member, 1001, map[relay.Format]string{"": "O2", relay.FormatJSON: "2", relay.FormatPHP: "i:2;"}[tc.format])
			s.relay()
			s.awaitSize(0)
			dead := s.jobs(jobs.Dead)
			if len(dead) != 1 || s.queue().Ready != 1 {
				t.Fatalf("want one dead and one ready: %+v", s.queue())
			}
			if j := dead[0]; string(j.Payload) != tc.member || !strings.Contains(j.Error, tc.reason) || j.Cause != jobs.CauseUnreadable || j.Kind != "k" {
				t.Errorf("kind %q, cause %q, error %q, payload %.80q", j.Kind, j.Cause, j.Error, j.Payload)
			}
		})
	}
}
