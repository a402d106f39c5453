package store

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func encodeRecord(r *Record) []byte {
	return r.appendBody(appendTime([]byte("\x01"+newStamp()+"."), r.Due.UnixMilli()))
}

func FuzzRecordsSurviveBeingRewritten(f *testing.F) {
	f.Add(encodeRecord(&Record{Payload: []byte("{}")}))
	f.Add(encodeRecord(&Record{
		Due: time.Now(), Cause: Permanent, Crashes: 2, Attempts: 300, MaxAttempts: 400, Apart: 9000,
		Headers: map[string]string{"a": "", "b": "\x00"}, Error: "e", unknown: []byte("Z\x01z"),
	}))
	f.Add([]byte("garbage"))
	f.Fuzz(func(t *testing.T, b []byte) {
		var first, second Record
		if err := first.decode(b); errors.Is(err, ErrUnreadable) && string(first.Payload) != string(b) {
			t.Fatalf("kept %q of an unreadable record", first.Payload)
		} else if err != nil || len(first.Error) > maxErrorBytes {
			return
		}
		if err := second.decode(encodeRecord(&first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}

func TestAPlainRecordAdds24Bytes(t *testing.T) {
	t.Parallel()
	if got := len(encodeRecord(&Record{Payload: make([]byte, 100)})); got != 124 {
		t.Errorf("size = %d", got)
	}
}

func TestStampsIncrease(t *testing.T) {
	t.Parallel()
	for i, last := 0, ""; i < 10_000; i++ {
		next := newStamp()
		if next[:9] <= last {
			t.Fatalf("%q follows %q", next, last)
		}
		last = next[:9]
	}
}

func TestTimesRoundUp(t *testing.T) {
	t.Parallel()
	for want, w := range map[string]When{
		"+0": {In: -time.Second}, "+1": {In: 1}, "+2": {In: 2 * time.Millisecond},
		"@5": {At: time.UnixMilli(5)}, "@6": {At: time.UnixMilli(5).Add(1)}, "@0": {At: time.UnixMilli(-5)},
	} {
		if got := w.String(); got != want {
			t.Errorf("%#v = %s, want %s", w, got, want)
		}
	}
}

func TestALongErrorKeepsBothEnds(t *testing.T) {
	t.Parallel()
	got := shorten("what"+strings.Repeat("订", 1000)+"why", 100)
	if len(got) > 100 || !utf8.ValidString(got) || !strings.HasPrefix(got, "what") || !strings.HasSuffix(got, "why") {
		t.Errorf("got %q", got)
	}
}
