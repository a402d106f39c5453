package php

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestWhatRealPHPWrites(t *testing.T) {
	t.Parallel()
	if exec.Command("php", "-r", "exit(PHP_VERSION_ID >= 80100 ? 0 : 1);").Run() != nil {
		testredis.Missing(t, "PHP 8.1 or later (apt install php-cli)")
	}
	out, err := exec.CommandContext(t.Context(), "php", "-d", "error_reporting=E_ALL&~E_DEPRECATED", "testdata/values.php").CombinedOutput()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(lines) < 500 {
		t.Fatalf("php: %v\n%s", err, out)
	}
	for i, line := range lines {
		fields := strings.Split(line, "\t")
		if len(fields) != 3 {
			t.Fatalf("php printed %q", line)
		}
		name, want := fields[0], []byte(fields[2])
		serialized, err := base64.StdEncoding.DecodeString(fields[1])
		if err != nil {
			t.Fatal(err)
		}
		got, err := ToJSON(serialized)
		if err != nil || !slices.Equal(tokens(t, got), tokens(t, want)) || !Detect(serialized) {
			t.Fatalf("%s: %q\n got %s, %v\nwant %s", name, serialized, got, err, want)
		}
		if i >= 50 {
			continue // trying every cut takes quadratic time
		}
		for n := range serialized {
			if got, err := ToJSON(serialized[:n]); err == nil {
				t.Errorf("%s: %q, which is cut short, gave %s", name, serialized[:n], got)
			}
		}
	}
}

// tokens makes JSON comparable whatever its escapes, with order and integers intact.
func tokens(t *testing.T, text []byte) (all []json.Token) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if n, ok := token.(json.Number); ok {
			if token, err = n.Int64(); err != nil {
				token, _ = n.Float64()
			}
		}
		all = append(all, token)
	}
}
