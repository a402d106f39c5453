package conn

import (
	"slices"
	"strings"
	"testing"
)

func TestSlotsAreThoseOfRedis(t *testing.T) {
	t.Parallel()
	// From CLUSTER KEYSLOT.
	for key, want := range map[string]int{"123456789": 12739, "dueq:{a}:jobs": 15495, "a": 15495, "{}a": 10875, "": 0} {
		if got := slotOf(key); got != want {
			t.Errorf("slotOf(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestGroupURLs(t *testing.T) {
	t.Parallel()
	got, err := Parse("rediss+sentinel://app:pw@a,b:1/main/2?sentinel_user=s&sentinel_password=x%40y&server_name=redis.test", nil)
	if err != nil || got.mode != sentinelMode || !slices.Equal(got.addrs, []string{"a:26379", "b:1"}) || got.master != "main" ||
		got.login != (login{"app", "pw", 2}) || got.sentinelLogin != (login{"s", "x@y", 0}) || got.tls.ServerName != "redis.test" {
		t.Errorf("got %#v, %v", got, err)
	}
	for url, want := range map[string]string{
		"redis+sentinel://a":               "primary's name",
		"redis+cluster://a,b/1":            "database 0",
		"redis+cluster://a,,b":             "host:port",
		"redis://a,b":                      "host:port",
		"redis://a?sentinel_password=x":    "unknown parameter",
		"redis+cluster+sentinel://a/main":  "scheme",
		"unix+cluster:///run/redis.socket": "scheme",
	} {
		if _, err := Parse(url, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want one with %q", url, err, want)
		}
	}
}
