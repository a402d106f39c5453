package conn

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]struct {
		network, addr string
		login         login
		tls           bool
	}{
		"redis://db.test":                  {"tcp", "db.test:6379", login{}, false},
		"REDIS://db.test:7000/\n":          {"tcp", "db.test:7000", login{}, false},
		"db.test:7000":                     {"tcp", "db.test:7000", login{}, false},
		"redis://[::1]/3":                  {"tcp", "[::1]:6379", login{db: 3}, false},
		"redis://db.test?db=4":             {"tcp", "db.test:6379", login{db: 4}, false},
		"redis://:pw@db.test":              {"tcp", "db.test:6379", login{password: "pw"}, false},
		"redis://pw@db.test":               {"tcp", "db.test:6379", login{password: "pw"}, false},
		"redis://ann:p%2F:#@+@db.test:1/2": {"tcp", "db.test:1", login{"ann", "p/:#@+", 2}, false},
		"rediss://db.test":                 {"tcp", "db.test:6379", login{}, true},
		"valkeys://db.test":                {"tcp", "db.test:6379", login{}, true},
		"/run/a@b.sock":                    {"unix", "/run/a@b.sock", login{}, false},
		"unix://ann:pw@/run/r.sock?db=5":   {"unix", "/run/r.sock", login{"ann", "pw", 5}, false},
	} {
		got, err := Parse(raw, nil)
		if err != nil || got.network != want.network || got.String() != want.addr || got.login != want.login || (got.tls != nil) != want.tls {
			t.Errorf("Parse(%q) = %#v, %v; want %+v", raw, got, err, want)
		}
	}
}

func TestMalformedURLsAreExplainedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		"":                                  "empty",
		"http://:hunter2@db.test":           "scheme",
		"hunter2://x@db.test":               "scheme",
		"redis://:hunter2@":                 "host:port",
		"redis://:hunter2":                  "host:port",
		"redis://ann:hunter2":               "host:port",
		"redis://:hunter2@db.test:99999":    "host:port",
		"redis://:hunter2%zz@db.test":       "percent-encode",
		"redis://:hunter2/x@db.test":        "percent-encode",
		"redis://:hunter2?x@db.test":        "percent-encode",
		"redis:/:hunter2@db.test":           "percent-encode",
		"redis://db.test/hunter2":           "number",
		"redis://db.test?password=hunter2":  "unknown parameter",
		"redis://db.test?hunter2=%zz":       "malformed",
		"redis://:hunter2@db.test?ca=x":     "rediss://",
		"rediss://:hunter2@db.test?ca=none": "read the CA",
		"unix://:hunter2@":                  "path",
		"unix://:hunter2/run/r.sock":        "path",
	} {
		_, err := Parse(raw, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): got %v, want %q and no password", raw, err, want)
		}
	}
}
