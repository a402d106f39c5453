package doctor

import (
	"testing"
)

func TestDiagnoseVersion(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		redis, valkey, seen string
		status              Severity
	}{
		{"6.0.20", "", "Redis 6.0.20 is too old", SeverityProblem},
		{"6.2.6", "", "Redis 6.2.6", SeverityOK},
		{"10.0.0", "", "Redis 10.0.0", SeverityOK},
		{"7.2.4", "9.1.0", "Valkey 9.1.0", SeverityOK},
	} {
		s := server{info: map[string]string{"redis_version": c.redis, "valkey_version": c.valkey}}
		if d := s.version(); d.Status != c.status || d.Seen != c.seen {
			t.Errorf("%+v: %+v", c, d)
		}
	}
}
