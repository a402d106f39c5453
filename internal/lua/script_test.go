package lua

import (
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }

type itemRow struct {
	Name   string
	IsLast bool
}

type everything struct {
	Text     string
	Words    []string
	BigCount int64
	Items    []itemRow
	Bytes    []byte
}

func sourceOf(files map[string]string) Source {
	all := fstest.MapFS{}
	for name, text := range files {
		all[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return Source{Files: all, Names: func() map[string]string { return map[string]string{"LIMIT.answer": "42"} }}
}

func run[Args, Reply any](t *testing.T, files map[string]string, args Args) (reply Reply, err error) {
	t.Helper()
	target, err := conn.Parse(testredis.URL(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	client := conn.New(target, time.Minute)
	defer client.Close()
	key := testredis.Namespace(t)
	err = client.Do(t.Context(), key, func(c *conn.Conn) (err error) {
		reply, err = Load[Args, Reply](new(sourceOf(files)), "main").Run(c, key, &args)
		return err
	})
	return reply, err
}

func TestArgumentsComeBackAsTheyWent(t *testing.T) {
	t.Parallel()
	sent := everything{Text: "a, b = {", Words: []string{"", "two"}, BigCount: 1 << 45, Items: []itemRow{{"x", false}, {"y", true}}, Bytes: []byte{0, 255}}
	got, err := run[everything, everything](t, map[string]string{"main.lua": `local items = {}
for i, item in ipairs(ARG.items) do items[i] = ROW.item{name = item.name, is_last = item.is_last} end
return REPLY{
  text = ({first = ARG.text, '}'}).first, -- a comment, with words = {
  words = ARG.words, big_count = ARG.big_count + LIMIT.answer, items = items, bytes = ARG.bytes,
}
`}, sent)
	sent.BigCount += 42
	if diff := cmp.Diff(sent, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestALibraryFileRunsOnceAndAfterWhatItRequires(t *testing.T) {
	t.Parallel()
	got, err := run[None, struct{ Order []string }](t, map[string]string{
		"main.lua":    "local a, b = require('a'), require('b')\nreturn REPLY{order = require('log')}\n",
		"lib/a.lua":   "local b = require('b')\ntable.insert(require('log'), 'a')\nreturn 1\n",
		"lib/b.lua":   "table.insert(require('log'), 'b')\r\nreturn 2\r\n",
		"lib/log.lua": "return {}\n",
	}, None{})
	if diff := cmp.Diff([]string{"b", "a"}, got.Order); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAnErrorNamesItsFileAndLine(t *testing.T) {
	t.Parallel()
	_, err := run[None, None](t, map[string]string{
		"main.lua":      "-- A comment.\nrequire('inner')()\nreturn REPLY{}\n",
		"lib/inner.lua": "-- Another.\nreturn function(nothing)\n  return nothing.field\nend\n",
	}, None{})
	if err == nil || !strings.Contains(err.Error(), "lib/inner.lua:3") {
		t.Errorf("got %v, want lib/inner.lua:3", err)
	}
}

func TestWhatIsNotDeclaredDoesNotLoad(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"return ARG.typo":                              "main.lua: ARG.typo is not declared",
		"return REPLY{name = 1}":                       "REPLY has the fields [name], and is declared with [name is_last]",
		"return REPLY{is_last = true, name = 1}":       "REPLY has the fields [is_last name]",
		"return ROW.other{}":                           "ROW.other is not declared",
		"require('absent')":                            "lib/absent.lua",
		"require('loop')":                              "loop requires itself",
		"require('silent')":                            "must end with its one unindented return",
		"return REPLY{name = LIMIT.x, is_last = true}": "LIMIT.x is not declared",
	} {
		source := sourceOf(map[string]string{"main.lua": text + "\n", "lib/loop.lua": "return require('loop')\n", "lib/silent.lua": "local a\n"})
		if _, err := link(source, []string{"main"}, reflect.TypeFor[itemRow](), reflect.TypeFor[itemRow]()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
