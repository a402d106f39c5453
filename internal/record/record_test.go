package record

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzRecordsSurviveBeingRewritten(f *testing.F) {
	f.Add((&Record{Payload: []byte("{}")}).Encode())
	f.Add((&Record{
		Due: time.Now(), Cause: Permanent, Crashes: 2, Attempts: 300, Settings: Settings{MaxAttempts: 400, Headers: map[string]string{"a": "", "b": "\x00"}}, ExternalPayloadSize: 9000, Error: "e",
	}).Encode())
	f.Add([]byte("garbage"))
	f.Fuzz(func(t *testing.T, b []byte) {
		var first, second Record
		if err := first.Decode(b); errors.Is(err, ErrUnreadable) && string(first.Payload) != string(b) {
			t.Fatalf("kept %q of an unreadable record", first.Payload)
		} else if err != nil || max(len(first.Error), len(first.PutOff)) > MaxErrorBytes {
			return
		}
		if err := second.Decode(first.Encode()); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}

func TestAPlainRecordAdds24Bytes(t *testing.T) {
	t.Parallel()
	if got := len((&Record{Payload: make([]byte, 100)}).Encode()); got != 124 {
		t.Errorf("size = %d", got)
	}
}

func TestStampsIncrease(t *testing.T) {
	t.Parallel()
	for i, last := 0, ""; i < 10_000; i++ {
		next := NewStamp()
		if next[:9] <= last {
			t.Fatalf("%q follows %q", next, last)
		}
		last = next[:9]
	}
}

func TestALongErrorKeepsBothEnds(t *testing.T) {
	t.Parallel()
	got := shorten("what"+strings.Repeat("订", 1000)+"why", 100)
	if len(got) > 100 || !utf8.ValidString(got) || !strings.HasPrefix(got, "what") || !strings.HasSuffix(got, "why") {
		t.Errorf("got %q", got)
	}
}
