package pages

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/textfmt"
)

// How much of a payload a page shows. The rest is for the download.
const (
	maxText   = 64 << 10
	maxBinary = 4 << 10
	// Indenting grows with the square of the depth.
	maxDepth = 20
)

type shownPayload struct {
	Format, Text string
	Cut          bool
}

// showPayload never decodes JSON, so numbers keep all their digits and fields their order.
func showPayload(p []byte) shownPayload {
	if !utf8.Valid(p) || bytes.IndexByte(p, 0) >= 0 {
		return shownPayload{"binary", hex.Dump(p[:min(len(p), maxBinary)]), len(p) > maxBinary}
	}
	if len(p) > maxText {
		return shownPayload{"text", revealLines(string(bytes.ToValidUTF8(p[:maxText], nil))), true}
	}
	var pretty bytes.Buffer
	if isShallow(p) && json.Indent(&pretty, p, "", "  ") == nil {
		return shownPayload{Format: "JSON", Text: revealLines(textfmt.ReadableJSON(pretty.String()))}
	}
	return shownPayload{Format: "text", Text: revealLines(string(p))}
}

// isShallow reports whether JSON is nested no deeper than maxDepth.
func isShallow(p []byte) bool {
	tokens := json.NewDecoder(bytes.NewReader(p))
	tokens.UseNumber()
	for depth := 0; depth <= maxDepth; {
		token, err := tokens.Token()
		switch {
		case err != nil:
			return true
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return false
}

// payload sends a job's bytes as a file, which no browser displays.
func (s *site) payload(w http.ResponseWriter, r *http.Request) {
	info, found, err := s.c.Get(r.Context(), refOf(r))
	if err == nil && !found {
		err = &requestError{http.StatusNotFound, "The job is gone, and its payload with it."}
	}
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="payload.bin"`)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(info.Payload) // it fails only if the browser has gone
}
