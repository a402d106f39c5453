package php

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

var readable = map[string]string{
	`a:3:{s:5:"class";s:18:"app\job\CloseOrder";s:4:"args";a:2:{s:8:"order_id";i:123456;s:4:"note";s:6:"订单";}s:7:"runtime";i:1767225600;}`: `{"class":"app\\job\\CloseOrder","args":{"order_id":123456,"note":"订单"},"runtime":1767225600}`,

	`N;`:                                  `null`,
	`i:-9223372036854775808;`:             `-9223372036854775808`,
	`d:1.0E+25;`:                          `1e+25`,
	`d:0.10000000000000001;`:              `0.1`,
	`d:-INF;`:                             `"-INF"`,
	"s:4:\"<\x00\n\"\";":                  `"<\u0000\n\""`,
	`a:0:{}`:                              `[]`,
	`a:2:{i:1;b:1;i:0;b:0;}`:              `{"1":true,"0":false}`,
	`a:3:{i:0;i:7;i:1;R:2;i:2;R:2;}`:      `[7,7,7]`,
	`a:2:{i:0;O:1:"A":0:{}i:1;r:2;}`:      `[{},{}]`,
	"O:1:\"A\":1:{s:4:\"\x00*\x00x\";N;}": `{"x":null}`,
	`E:11:"Suit:Hearts";`:                 `"Suit::Hearts"`,
	`C:1:"A":3:{a}b}`:                     `"a}b"`,
	nested(maxDepth, "N;"):                strings.Repeat("[", maxDepth) + "null" + strings.Repeat("]", maxDepth),
}

var unreadable = map[string]string{
	``:                                       "offset 0: the value is cut short",
	`Array`:                                  `offset 0: no value starts with "Ar"`,
	`N;N;`:                                   "offset 2: more follows",
	`b:2;`:                                   "0 or 1",
	`i:9223372036854775808;`:                 "not a 64-bit integer",
	`d:0x1p4;`:                               "not a float",
	`d:1E999;`:                               "not a float",
	`s:2:"订单";`:                              "offset 7: want `\"`",
	`s:-1:"";`:                               "not a length",
	`s:999999999:"a";`:                       "offset 2: the length is 999999999",
	`a:999999999:{}`:                         "offset 2: the length is 999999999",
	"a:1:{i:0;s:2:\"\xb6\xa9\";}":            "offset 9: a string is not UTF-8",
	"a:1:{s:1:\"\xff\";N;}":                  "offset 5: a string is not UTF-8",
	`a:1:{N;N;}`:                             "offset 5: want an integer or a string",
	`a:1:{i:0;N;i:1;N;}`:                     "offset 11: want `}`",
	`a:2:{i:0;N;i:0;N;}`:                     "occurs twice",
	`R:0;`:                                   "a reference to value 0",
	`a:1:{i:0;r:2;}`:                         "a reference to value 2 of 1",
	`O:1:"A":1:{s:1:"a";r:1;}`:               "offset 19: a value contains itself",
	`a:3:{i:0;C:1:"A":2:{N;}i:1;N;i:2;R:3;}`: "Serializable",
	"i:" + strings.Repeat("1", 200) + ";":    "want a number",
	nested(maxDepth+1, "N;"):                 "nest deeper",
}

func nested(depth int, inner string) string {
	return strings.Repeat("a:1:{i:0;", depth) + inner + strings.Repeat("}", depth)
}

func TestToJSON(t *testing.T) {
	t.Parallel()
	for in, want := range readable {
		if got, err := ToJSON([]byte(in)); err != nil || string(got) != want {
			t.Errorf("%q gave %s, %v; want %s", in, got, err, want)
		}
		for n := range len(in) {
			wantRefused(t, in[:n], "offset")
		}
	}
	for in, want := range unreadable {
		wantRefused(t, in, want)
	}
}

func wantRefused(t *testing.T, in, reason string) {
	t.Helper()
	if got, err := ToJSON([]byte(in)); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("%.80q gave %.80s, %v; want an error with %q", in, got, err, reason)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	wantRefused(t, fmt.Sprintf(`s:%d:"%s";`, maxInput, strings.Repeat("a", maxInput)), "the limit is")
	wantRefused(t, nested(100_000, "N;"), "nest deeper")
	wantRefused(t, "a:2:{i:0;"+nested(100, "N;")+"i:1;"+nested(100, "R:2;")+"}", "nest deeper")

	// Each array holds the one before it twice.
	doubling := `a:61:{i:0;s:8:"12345678";`
	for i := 1; i <= 60; i++ {
		doubling += fmt.Sprintf("i:%d;a:2:{i:0;R:%d;i:1;R:%[2]d;}", i, i+1)
	}
	wantRefused(t, doubling+"}", "passes the limit")
}

// Not parallel: it counts the whole process's allocations.
func TestADeclaredLengthAllocatesNothing(t *testing.T) {
	in := []byte(strings.Repeat("a:1000000:{i:0;", 100) + strings.Repeat("?", 1<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := ToJSON(in)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 1<<19 {
		t.Errorf("allocated %d bytes, and the error is %v", used, err)
	}
}

func TestDetect(t *testing.T) {
	t.Parallel()
	for in := range readable {
		if !Detect([]byte(in)) {
			t.Errorf("%q is not detected", in)
		}
	}
	if cut := `a:3:{s:5:"cla`; !Detect([]byte(cut)) {
		t.Errorf("%q is not detected", cut)
	}
	for _, in := range []string{"", "O20190101", "O:20190101", "send email", "a:b:c", "i:42", "s:1:2", "d:today;", "N", `{"a":1}`} {
		if Detect([]byte(in)) {
			t.Errorf("%q is taken for PHP", in)
		}
	}
}

func TestUnwrap(t *testing.T) {
	t.Parallel()
	for in, want := range map[string]string{`s:0:"";`: "", `s:8:"s:1:"a";";`: `s:1:"a";`, "s:1:\"\xff\";": "\xff"} {
		if got, ok := Unwrap([]byte(in)); !ok || string(got) != want {
			t.Errorf("%q gave %q, %v", in, got, ok)
		}
	}
	for _, in := range []string{"", `i:1;`, `s:1:"a"`, `s:2:"a";`, `s:1:"a";N;`, `s:99999999999999999999:"";`} {
		if got, ok := Unwrap([]byte(in)); ok {
			t.Errorf("%q gave %q", in, got)
		}
	}
}

func FuzzToJSON(f *testing.F) {
	for _, seeds := range []map[string]string{readable, unreadable} {
		for in := range seeds {
			f.Add([]byte(in))
		}
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		inner, wrapped := Unwrap(in)
		out, err := ToJSON(in)
		if err != nil {
			if wrapped && utf8.Valid(inner) && len(in) <= maxInput/2 {
				t.Fatalf("a string was refused: %v", err)
			}
			return
		}
		if !json.Valid(out) || !utf8.Valid(out) || len(out) > maxOutput {
			t.Fatalf("gave %q", out)
		}
		var text string
		if wrapped && (json.Unmarshal(out, &text) != nil || text != string(inner)) {
			t.Fatalf("the string %q became %s", inner, out)
		}
	})
}
