package record

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestASuccessorInheritsSettingsAndNoProgress(t *testing.T) {
	t.Parallel()
	headers, now := map[string]string{"a": "b"}, time.Now()
	r := Record{
		Due: now, StartBy: now, Urgent: true, Cause: Waiting, Crashes: 1, Attempts: 2, MaxAttempts: 3, Headers: headers,
		Error: "e", PutOff: "w", Apart: 9000, firstDue: now, unknown: []byte("Y\x01y\x80\x01pZ\x00"),
	}
	want := Record{Urgent: true, MaxAttempts: 3, Headers: headers, Payload: []byte("next"), unknown: []byte("Y\x01yZ\x00")}
	if diff := cmp.Diff(want, r.Successor([]byte("next")), cmp.AllowUnexported(Record{}, Extension{})); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyUnknownFieldsCanBeSetAsUnknown(t *testing.T) {
	t.Parallel()
	for _, fields := range []string{"Z", "Z\x01", "Z\x05z", "\x00", "Z\x01z\x00payload", "p\x01\x09", "Z\x01ze\x01e"} {
		if err := new(Record).SetUnknown([]byte(fields)); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q: got %v", fields, err)
		}
	}
}

func TestTheFirstReleasesPutOffIsNoFailure(t *testing.T) {
	t.Parallel()
	var r Record
	if err := r.Decode((&Record{Cause: Waiting, Error: "no handler"}).Encode()); err != nil || r.Error != "" || r.Reason() != "no handler" {
		t.Errorf("got %+v, %v", r, err)
	}
}
