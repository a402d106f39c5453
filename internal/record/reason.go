package record

import (
	"fmt"
	"strings"
)

const (
	// ExpiredText is why a job with the cause Expired is dead.
	ExpiredText = "it could not start by its deadline"
	earlierText = "; before that: "
	failedText  = "; its last attempt failed: "
)

// causeText describes a cause of death that a script can set without writing an error. It returns
// "" for other causes.
func (r *Record) causeText() string {
	switch r.Cause {
	case Crashed:
		return fmt.Sprintf("its worker died while running it, %d times", r.Crashes)
	case Expired:
		return ExpiredText
	case Unreadable:
		return ErrUnreadable.Error()
	default:
		return ""
	}
}

// storedText joins the reason why the job was put off and its last error. Either may be empty.
func (r *Record) storedText() string {
	if r.PutOff != "" && r.Error != "" {
		return r.PutOff + failedText + r.Error
	}
	return r.PutOff + r.Error
}

// Reason returns why the job was put off, and its last error. If a script made the job dead without
// writing an error, Reason describes the cause.
func (r *Record) Reason() string {
	switch text := r.storedText(); {
	case text == "", r.Cause == Crashed:
		return r.causeText()
	case r.Cause == Expired && !strings.HasPrefix(text, ExpiredText):
		return ExpiredText + earlierText + text
	default:
		return text
	}
}

// SetReason undoes Reason: words that the cause supplies are not stored, so they
// neither crowd out the error nor outlast a retry. Set Cause and Crashes first.
//
// SetReason has to parse the text, because an exported job has the cause's words and the error in
// one field.
func (r *Record) SetReason(reason string) {
	earlier, joined := strings.CutPrefix(reason, ExpiredText+earlierText)
	switch {
	case reason == r.causeText():
		r.Error = ""
	case r.Cause == Expired && joined && earlier != "" && !strings.HasPrefix(earlier, ExpiredText):
		r.Error = earlier
	default:
		r.Error = reason
	}
	r.PutOff = ""
	if putOff, failure, _ := strings.Cut(r.Error, failedText); putOff != "" && failure != "" {
		r.PutOff, r.Error = putOff, failure
	}
}
