package languages

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
	"github.com/dueq-go/dueq/jobs"
)

// A language has the scenarios as scripts in testdata.
type language struct {
	name    string
	install func(*shop)
	// script returns the command that runs one.
	script func(name string) string
}

var packages = []language{
	{"php", (*shop).installPHP, func(name string) string { return "php " + name + ".php" }},
	{"python", (*shop).installPython, func(name string) string { return python() + " " + name + ".py" }},
}

func eachPackage(t *testing.T, test func(*shop, language)) {
	t.Parallel()
	for _, l := range packages {
		t.Run(l.name, func(t *testing.T) {
			s := newShop(t, l.name)
			l.install(s)
			test(s, l)
		})
	}
}

func (s *shop) startResident(command string, flags ...string) *harness.Process {
	return s.start(append([]string{"worker", "--queue", "orders", "--with-mover", "--lease", "3s", "--resident", "--exec", "exec " + command}, flags...)...)
}

const callsGive = `created duplicate replaced {"id":9007199254740993,"text":"订单"} kept duplicate no_job true false created true false true invalid`

func TestCallsGiveTheSameInEachLanguage(t *testing.T) {
	t.Run("go", func(t *testing.T) {
		s := newShop(t, "")
		s.same("the client", s.callsInGo(), callsGive)
	})
	eachPackage(t, func(s *shop, l language) {
		s.run("")
		s.same("the client", s.sh(l.script("calls")), callsGive)
		s.same("the fake", s.sh(l.script("calls")+" fake"), callsGive)
	})
}

func TestHandlersDoTheSameInEachLanguage(t *testing.T) {
	t.Run("go", func(t *testing.T) {
		s := newShop(t, "")
		self, err := os.Executable()
		s.must(err)
		s.launcher.Binary = harness.Binary(self)
		s.setenv(beGoWorker + "=1")
		s.playScenarios(func() *harness.Process { return s.start() })
	})
	eachPackage(t, func(s *shop, l language) {
		s.playScenarios(func() *harness.Process { return s.startResident(l.script("worker")) })
	})
}

func (s *shop) schedule(kind, key, payload string, opts ...jobs.Option) jobs.Receipt {
	s.t.Helper()
	r, err := jobs.Define[[]byte](kind, orders).Schedule(s.ctx, s.client, []byte(payload), append(opts, jobs.Key(key))...)
	s.must(err)
	return r
}

// endsWith checks that a job's result is some JSON, or that its error has some text.
func (s *shop) endsWith(r jobs.Receipt, want string) {
	s.t.Helper()
	result, err := jobs.Await[[]byte](s.ctx, s.client, r)
	if want == "" || json.Valid([]byte(want)) {
		s.must(err)
		s.same(r.Key, string(result), want)
	} else if err == nil || !strings.Contains(err.Error(), want) {
		s.t.Errorf("%s: got %s and %v, want %q", r.Key, result, err, want)
	}
}

func (s *shop) playScenarios(startWorker func() *harness.Process) {
	early := s.schedule("parcel", "early", `{"id":600}`)
	_, err := shipped.Send(s.ctx, s.client, early.Ref, args{Text: "顺丰"})
	s.must(err)
	worker := startWorker()
	s.endsWith(early, `["shipped","顺丰"]`)

	late := s.schedule("parcel", "late", `{"id":600}`)
	for info := (jobs.Info{}); time.Until(info.Due) < time.Minute; {
		info = s.awaitJob(late.Ref, jobs.Scheduled)
	}
	_, err = shipped.Send(s.ctx, s.client, late.Ref, args{Text: "DHL"})
	s.must(err)
	s.endsWith(late, `["shipped","DHL"]`)
	s.endsWith(s.schedule("parcel", "never", `{"id":1}`), `["refund"]`)

	s.endsWith(s.schedule("values", "订单", `{"id":9223372036854775806,"text":"张三😀/","list":[],"object":{}}`), `{"id":9223372036854775807,"text":"张三😀/订单","list":[],"object":{}}`)

	for _, c := range []struct{ then, attempts, end string }{
		{"dead", "1", "no such order"},
		{"nan", "1", "NaN"},
		{"throw", "1 2", "银行 is away"},
		{"retry", "1 2", `{"then":"retry"}`},
		{"snooze", "1 1", `{"then":"snooze"}`},
		{"checkpoint", "1 1", `{"id":7}`},
		{"again", "1 1", ""},
	} {
		r := s.schedule("outcome", c.then, `{"then":"`+c.then+`"}`, jobs.JobMaxAttempts(2))
		if c.then == "nan" { // each language has its own words for that
			c.end = "dead"
		}
		s.endsWith(r, c.end)
		s.awaitNoted(c.then, c.attempts)
	}

	var killed []jobs.Receipt
	soFar := ""
	for _, step := range []string{"reserve", "charge", "ship"} {
		killed = append(killed, s.schedule("steps", step, `{"then":"`+step+`"}`))
		soFar += step + " "
		s.awaitNoted(step, soFar+"hangs")
	}
	worker.Kill()
	startWorker()
	for _, r := range killed {
		s.endsWith(r, `["reserved","charged","shipd"]`)
		s.same("the steps", s.noted(r.Key), strings.Replace("reserve charge ship", r.Key, r.Key+" hangs", 1))
	}
}
