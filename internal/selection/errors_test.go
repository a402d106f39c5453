package selection

import (
	"strings"
	"testing"
)

func TestErrorsOfOneCauseFold(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ a, b, want string }{
		{"order 17: the gateway answered 402", "order 48100: the gateway answered 402", "order …: the gateway answered 402"},
		{"dial tcp 10.0.0.5:5432: refused", "dial tcp 10.0.12.7:5432: refused", "dial tcp …: refused"},
		{"dial tcp [fe80::1]:443: refused", "dial tcp [fe80::2a]:443: refused", "dial tcp […]:443: refused"},
		{"no charge ch_3MtwBw.", "no charge ch_9x.", "no charge …."},
		{"user 6f1e2a3b-aaaa-4bbb-8ccc-0123456789ab is gone", "user 00000000-aaaa-4bbb-8ccc-0123456789ab is gone", "user … is gone"},
		{"mail to ann@example.com bounced", "mail to bo.b+x@example.org bounced", "mail to … bounced"},
		{`Post "https://a.example/hook?x=y": EOF`, `Post "https://b.example/other/path": EOF`, `Post "…": EOF`},
		{"lookup shop-a.example: no such host", "lookup b.example.com: no such host", "lookup …: no such host"},
		{"订单123失败, took 1.5s of 30s", "订单7失败, took 20ms of 30s", "订单…失败, took … of 30s"},
	} {
		a, b := shapeOf("k", c.a), shapeOf("k", c.b)
		a.Add(b)
		if a.ID != b.ID || a.String() != c.want {
			t.Errorf("%q and %q: ids %s and %s, text %q, want %q", c.a, c.b, a.ID, b.ID, a.String(), c.want)
		}
	}
}

func TestOtherCausesStayApart(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"the gateway answered 402", "the gateway answered 503"},
		{"exit status 1", "exit status 2"},
		{"SQLSTATE[23000]", "SQLSTATE[40001]"},
		{"got 404 Not Found", "got 406 Not Found"},
		{"order 1: declined", "order 1: expired"},
		{"no column users.email", "no column users.phone"},
	} {
		if shapeOf("k", c[0]).ID == shapeOf("k", c[1]).ID {
			t.Errorf("%q and %q are folded", c[0], c[1])
		}
	}
	if shapeOf("a", "declined").ID == shapeOf("b", "declined").ID {
		t.Error("two kinds are folded")
	}
}

func TestWhereALongErrorWasCutDoesNotCount(t *testing.T) {
	t.Parallel()
	trace := strings.Repeat("at frame ", 120)
	a, b := shapeOf("k", "order 1 "+trace+"fr … ame "+trace+"declined"), shapeOf("k", "order 100 "+trace+" … "+trace+"declined")
	if other := shapeOf("k", "order 1 "+trace+" … "+trace+"expired"); a.ID != b.ID || a.ID == other.ID {
		t.Errorf("the ids are %s, %s and %s: want the first two alike", a.ID, b.ID, other.ID)
	}
}
