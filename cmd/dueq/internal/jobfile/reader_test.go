package jobfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// readAll returns the good rows, and the errors: "bad" before a row's, "fatal" before the file's.
func readAll(file io.Reader, options Options) (rows []Row, faults string) {
	options.Zone, options.MaxPayload = time.UTC, 1<<10
	r, err := NewReader(file, options)
	for err == nil {
		var row Row
		if row, err = r.Read(); err == nil {
			rows = append(rows, row)
		} else if _, ok := errors.AsType[*RowError](err); ok {
			faults, err = faults+"bad "+err.Error()+"\n", nil
		}
	}
	if !errors.Is(err, io.EOF) {
		faults += "fatal " + err.Error()
	}
	return rows, faults
}

func encode(to encoding.Encoding, text string) string {
	encoded, err := to.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const (
		head  = "kind,key,at,in,payload\n"
		first = `mail,Zoë,2027-05-22 20:55,,"{""id"":9007199254740993}"` + "\n"
		last  = "mail,007,,10m,\n"
		csv   = head + first + last
		jsonl = `{"kind":"mail","key":"Zoë","at":1811019300,"payload":{"id":9007199254740993}}` + "\n" + `{"Kind":"mail","key":"007","in":"10m","payload":null}`
		want  = `default mail Zoë 1811019300 0s {"id":9007199254740993}|default mail 007 -62135596800 10m0s |`
	)
	files := map[string]string{
		"semicolons":       strings.ReplaceAll(csv, ",", ";"),
		"tabs":             strings.ReplaceAll(csv, ",", "\t"),
		"sep line":         "sep=~\n" + strings.ReplaceAll(csv, ",", "~"),
		"padding":          strings.ReplaceAll(csv, ",", " , "),
		"header case":      "KIND, Key ,\"Due\",In,Payload\n" + first + last,
		"title rows":       "\"Jobs for May\",,,,\nQueue,orders\n5\" disks\n,,,,\n" + csv,
		"blank rows":       head + ",,,,\n" + first + "\n \n" + last + ",,,,\n\x1a",
		"empty columns":    strings.ReplaceAll(csv, "\n", ",,\n"),
		"joined files":     head + first + byteOrderMark + head + last,
		"bare quotes":      head + `mail,Zoë,22 May 2027 8:55 PM,,{"id":9007199254740993}` + "\nmail,007,,10m",
		"an ignored one":   "Full Name," + head + "A," + first + "B," + last,
		"an ignored field": strings.Replace(jsonl, "{", `{"full_name":[],`, 1),
	}
	for format, text := range map[string]string{"CSV": csv, "JSON Lines": jsonl} {
		files[format] = text
		files[format+" BOM"] = byteOrderMark + text
		files[format+" CRLF"] = strings.ReplaceAll(text, "\n", "\r\n")
		files[format+" CR"] = strings.ReplaceAll(text, "\n", "\r")
		files[format+" UTF-16LE"] = encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)
		files[format+" UTF-16BE"] = encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text)
		files[format+" utf-16le"] = encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), text)
		files[format+" utf-16be"] = encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), text)
		files[format+" windows-1252"] = encode(charmap.Windows1252, text)
	}
	for name, file := range files {
		options := Options{Ignore: []string{"full name"}}
		if last := name[strings.LastIndex(name, " ")+1:]; last == "windows-1252" || strings.HasPrefix(last, "utf-16") {
			options.Encoding = last
		}
		rows, faults := readAll(iotest.OneByteReader(strings.NewReader(file)), options)
		got := faults
		for _, r := range rows {
			got += fmt.Sprintf("%s %s %s %d %s %s|", r.Queue, r.Kind, r.Key, r.Due.Unix(), r.In, r.Payload)
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	t.Parallel()
	const head = "kind,key,at,payload\r\n"
	for file, want := range map[string]string{
		"PK\x03\x04":                              `fatal this is a workbook`,
		"\x1f\x8b":                                "fatal this file is compressed",
		"[\n {}]":                                 "fatal this is a JSON array",
		"mail,1,10m\n":                            "fatal found no header",
		"kind,key,dealy\n":                        `fatal line 1: unknown column "dealy"`,
		"kind,at,due\n":                           "fatal line 1: there are two columns for at",
		head + "a,Zo\xeb,,\n":                     "fatal line 2 is not UTF-8: name the file's encoding, such as --encoding",
		head + "a,1,,\"x\n\"\na,2,01/02/2027":     `fatal line 4: at: the date "01/02/2027" can be read in more than one way, such as 1 February 2027 and 2 January 2027: give --date-order`,
		head + "a,1,,\"x\na,2,,\n":                "fatal line 2: a quote is still open",
		head + "a,1,,\"x\na,2,,\"y\"\n":           "fatal line 2: a quoted cell runs on to the middle of a cell on line 3",
		head + "a,1,,\"x\"y\n":                    "bad line 2: cell 4 goes on after its closing quote",
		"kind,group\na,1.23457E+11\n":             "bad line 2: the group 1.23457E+11 is a long number",
		head + "a,1.23457E+11,,\n":                "bad line 2: the key 1.23457E+11 is a long number",
		head + "a,\"1,23457E+11\",,\n":            "bad line 2: the key 1,23457E+11 is a long number",
		head + "a,1,,x,y\n":                       `bad line 2: cell 5, "y", has no column`,
		head + "a,1\n":                            "bad line 2: the row ends before its time",
		head + "Total: 3,,,\n":                    `bad line 2: the row that starts with "Total: 3" looks like a note`,
		"kind,key,in\nTotal,2085,\n":              "bad line 2: the row that starts",
		"kind,in,max_attempts\nAll,,15\n":         "bad line 2: the row that starts",
		head + "a,#N/A,2027-05-22,\n":             "bad line 2: key: #N/A is a spreadsheet's error",
		head + "a,1,46529.87,\n":                  "bad line 2: at: 46529.87 looks like a spreadsheet's count of days",
		"# jobs\n{\"kind\":\"a\"}":                "bad line 1: the line is not one JSON object",
		head + ",1,,x\n":                          "bad line 2: the row has no kind",
		head + "a,1,soon,\n":                      `bad line 2: at: cannot read "soon"`,
		`{"kind":"a","dealy":"1m"}`:               `bad line 1: unknown field "dealy"`,
		`{"kind":"a","at":"","due":""}`:           "bad line 1: at is given twice",
		`{"kind":"a","key":1.5e11}`:               "bad line 1: key: cannot use 1.5e11",
		`{"kind":"a","in":"6x"}`:                  "bad line 1: in: cannot read",
		`{"kind":"a","payload":"cut`:              "bad line 1: the line is not one JSON object: unexpected end",
		`{"kind":"a"`:                             "bad line 1: the line is not one JSON object",
		`{"kind":"a"}{"kind":"b"}`:                "bad line 1: the line is not one JSON object: invalid character",
		`{"kind":"a","attempts":2}`:               "bad line 1: attempts, crashes",
		`{"kind":"a","payload_base64":"!"}`:       "bad line 1: payload_base64",
		`{"kind":"a","headers":{"n":1}}`:          "bad line 1: headers",
		`{"kind":"a","in":"0","at":"2027-05-22"}`: "bad line 1: the row has both at and in",
	} {
		if _, got := readAll(strings.NewReader(file), Options{}); !strings.HasPrefix(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", file, got, want)
		}
	}
}

func TestALongRowIsRefusedBeforeItsEnd(t *testing.T) {
	t.Parallel()
	for start, filler := range map[string]string{"": "x", `{"kind":"`: "x", "kind,payload\na,\"": "\n"} {
		file := strings.NewReader(start + strings.Repeat(filler, 40<<20))
		if _, got := readAll(file, Options{}); !strings.Contains(got, "the row is longer than") || file.Len() < 10<<20 {
			t.Errorf("%q: got %q with %d bytes unread", start, got, file.Len())
		}
	}
}
