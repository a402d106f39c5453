package record

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestASuccessorInheritsSettingsAndNoProgress(t *testing.T) {
	t.Parallel()
	headers, now := map[string]string{"a": "b"}, time.Now()
	r := Record{
		Due: now, Settings: Settings{StartBy: now, Urgent: true, MaxAttempts: 3, Headers: headers}, Cause: Waiting, Crashes: 1, Attempts: 2,
		Error: "e", PutOff: "w", ExternalPayloadSize: 9000, firstDue: now,
	}
	want := Record{Settings: Settings{Urgent: true, MaxAttempts: 3, Headers: headers}, Payload: []byte("next")}
	if diff := cmp.Diff(want, r.Successor([]byte("next")), cmp.AllowUnexported(Record{})); diff != "" {
		t.Error(diff)
	}
}

func TestARecordWithAnUnknownFieldIsOfANewerFormat(t *testing.T) {
	t.Parallel()
	known := (&Record{Attempts: 2, Payload: []byte("p")}).Encode()
	var r Record
	if err := r.Decode(slices.Insert(known, HeadSize, 'Z', 1, 'z')); !errors.Is(err, ErrNewerFormat) || r.Attempts != 2 || r.Payload != nil {
		t.Errorf("got %+v, %v; want only its head", r, err)
	}
}

func TestTheFirstReleasesPutOffIsNoFailure(t *testing.T) {
	t.Parallel()
	var r Record
	if err := r.Decode((&Record{Cause: Waiting, Error: "no handler"}).Encode()); err != nil || r.Error != "" || r.Reason() != "no handler" {
		t.Errorf("got %+v, %v", r, err)
	}
}
