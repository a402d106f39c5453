package pages

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"time"
)

var (
	//go:embed static/style.css
	style []byte
	//go:embed static/live.js
	liveScript []byte
	//go:embed static/morph.js
	morphScript []byte
	//go:embed static/steady.js
	steadyScript []byte
	//go:embed static/bulk.js
	bulkScript []byte
	//go:embed static/icon.svg
	icon []byte
)

// The media types are given here because a machine's own table of media types may be wrong.
var assets = map[string]asset{
	"style.css": newAsset("text/css", style),
	"live.js":   newAsset("text/javascript", liveScript),
	"morph.js":  newAsset("text/javascript", morphScript),
	"steady.js": newAsset("text/javascript", steadyScript),
	"bulk.js":   newAsset("text/javascript", bulkScript),
	"icon.svg":  newAsset("image/svg+xml", icon),
}

type asset struct {
	mediaType, etag string
	content         []byte
}

func newAsset(mediaType string, content []byte) asset {
	sum := sha256.Sum256(content)
	return asset{mediaType + "; charset=utf-8", fmt.Sprintf(`"%x"`, sum[:8]), content}
}

// serve makes the browser revalidate the asset each time, so that it never uses an old script after
// an upgrade.
func (a asset) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", a.mediaType)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", a.etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(a.content))
}
