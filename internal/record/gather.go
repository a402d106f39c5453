package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// A job that gathers has no payload of its own. It keeps the payloads of its calls as steps, each
// encoded by itself, since a script cannot join what a codec has encoded. Such a step's value is the
// number of calls, and then each payload after its size. The numbers have three bytes.
//
// The step's At is the time of its first call, and its Until is when the calls are due.
const (
	// GatherCalls is the number of calls at which the job is due at once.
	GatherCalls = 1000
	// maxGathered bounds the calls that wait, whatever the payload limit. Each call rewrites them.
	maxGathered   = 1 << 20
	uint24Size    = 3
	maxCallsBytes = maxGathered + 2*uint24Size
)

// Gathered returns how many bytes of calls can wait for a job's next run.
func (l Limits) Gathered() int { return min(l.Payload, maxGathered) }

// Why a call for a job that gathers is refused.
var (
	ErrNoRoomToGather = fmt.Errorf("the key's job has gathered so much that this call does not fit: "+
		"try again once it has run, or see why it does not (the limit is that of a payload, and %d bytes at most)", maxGathered)
	ErrNotGathered = errors.New("the key's job gathers its calls, and this debounced call would drop their items: have it gather too")
)

// RefusalOfOneJob returns the refusal that err wraps, if it is of a sort that stops only one job of
// a call while the other jobs are stored. Otherwise it returns nil.
func RefusalOfOneJob(err error) error {
	for _, refusal := range []error{ErrTagsRefused, ErrNoRoomToGather, ErrNotGathered} {
		if errors.Is(err, refusal) {
			return refusal
		}
	}
	return nil
}

const jsonSpace = " \t\r\n"

// CheckItems checks the payload of a call that is to be gathered, before any codec encodes it.
func CheckItems(plain []byte) error {
	if !bytes.HasPrefix(bytes.TrimLeft(plain, jsonSpace), []byte("[")) || !json.Valid(plain) {
		return Invalid("the job gathers its calls, but the payload %.40q is no JSON array: give one, such as [%s]", plain, `{"id":7}`)
	}
	return nil
}

// PackCalls returns the value of a step that has the given payloads.
func PackCalls(payloads ...[]byte) []byte {
	packed := appendUint24(nil, len(payloads))
	for _, payload := range payloads {
		packed = appendSized(packed, payload)
	}
	return packed
}

func appendUint24(b []byte, n int) []byte { return append(b, byte(n>>16), byte(n>>8), byte(n)) }

// appendSized appends value after its size, in three bytes.
func appendSized(b, value []byte) []byte { return append(appendUint24(b, len(value)), value...) }

func splitCalls(packed []byte) (payloads [][]byte, err error) {
	for rest := packed[min(uint24Size, len(packed)):]; len(rest) > 0; {
		if len(rest) < uint24Size {
			return nil, ErrUnreadable
		}
		end := uint24Size + (int(rest[0])<<16 | int(rest[1])<<8 | int(rest[2]))
		if len(rest) < end {
			return nil, ErrUnreadable
		}
		payloads, rest = append(payloads, rest[uint24Size:end:end]), rest[end:]
	}
	if !bytes.HasPrefix(packed, appendUint24(nil, len(payloads))) {
		return nil, ErrUnreadable
	}
	return payloads, nil
}

// RecodeCalls passes each payload of packed calls through a codec's method.
func RecodeCalls(packed []byte, code func([]byte) ([]byte, error)) ([]byte, error) {
	payloads, err := splitCalls(packed)
	for i := 0; i < len(payloads) && err == nil; i++ {
		payloads[i], err = code(payloads[i])
	}
	return PackCalls(payloads...), err
}

// JoinCalls returns one JSON array with the items of packed calls, which have been decoded.
func JoinCalls(packed []byte) ([]byte, error) {
	payloads, err := splitCalls(packed)
	var items [][]byte
	for _, payload := range payloads {
		if err := CheckItems(payload); err != nil {
			return nil, err
		}
		array := bytes.Trim(payload, jsonSpace)
		if inner := bytes.Trim(array[1:len(array)-1], jsonSpace); len(inner) > 0 {
			items = append(items, inner)
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(","))), err
}
