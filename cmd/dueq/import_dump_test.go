package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestImportOfADatabasesDump(t *testing.T) {
	s := newShell(t)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "dump")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	s.expect(exitFailed, "line 3: key: NULL is a database's mark", "import", file("kind\tkey\nk\tNULL\nk\tNULL\n"))
	s.expect(exitFailed, `payload: \N is a database's mark`, "import", file("kind,key,payload\nk,1,\\N\n"))

	escaped := file("kind\tkey\tpayload\n" + `App\\Jobs\\Close` + "\t'NULL\t" + `{"a":"\\n"}\n` + "\n")
	s.expect(exitFailed, "--backslashes escaped", "import", escaped)
	s.ok("1 created", "import", escaped, "--backslashes", "escaped")
	s.ok("1 created", "import", escaped, "--backslashes", "plain")
	for kind, want := range map[string]string{`App\Jobs\Close`: `{"a":"\n"}` + "\n", `App\\Jobs\\Close`: `{"a":"\\n"}\n`} {
		if got := *s.job(kind, "NULL").Text; got != want {
			t.Errorf("%s has the payload %q, want %q", kind, got, want)
		}
	}

	export := filepath.Join(t.TempDir(), "jobs.csv")
	s.ok("", "export", "--output", export)
	s.ok("2 replaced", "import", export, "--replace")
	p := s.expect(exitDone, "2 duplicate", "import", file("kind\tkey\n"+`App\Close`+"\t1\n"+`App\Close`+"\t1\nk\t2\nk\t2\n"))
	p.stderr.await(t, "had a job already: 3 5")
}
