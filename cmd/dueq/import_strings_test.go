package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestImportRefusesHalfASurrogatePair(t *testing.T) {
	s := newShell(t)
	file := func(row string) string {
		path := filepath.Join(t.TempDir(), "jobs.jsonl")
		if err := os.WriteFile(path, []byte(row+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, field := range []string{`"key":"a\ud83d"`, `"payload":"\udc00"`, `"headers":{"a":"\ud83d"}`, `"headers":{"\ud83d":"a"}`} {
		s.expect(exitFailed, "half a surrogate pair", "import", file(`{"kind":"k",`+field+`}`))
	}
	s.ok("", "import", file(`{"kind":"k","key":"\ud83d\ude00\ufffd","headers":{"a":"\\ud83d"}}`))
	if got := s.job("k", "\U0001F600\uFFFD").Headers["a"]; got != `\ud83d` {
		t.Errorf("the header is %q", got)
	}
}
