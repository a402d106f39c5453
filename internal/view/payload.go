package view

import "unicode/utf8"

// Bytes is a payload as a string, even when it is JSON, so that no encoder or
// reader rounds its numbers or respaces it. One that is not UTF-8 is in Base64 instead.
type Bytes struct {
	Text   *string `json:"payload,omitempty"`
	Base64 []byte  `json:"payload_base64,omitempty"`
}

// BytesOf returns the shape of payload.
func BytesOf(payload []byte) Bytes {
	if utf8.Valid(payload) {
		return Bytes{Text: new(string(payload))}
	}
	return Bytes{Base64: payload}
}

// A Payload is a payload and its size. In a listing, a large payload has only its size.
type Payload struct {
	Bytes
	Size int `json:"payload_size"`
}

func payloadOf(payload []byte, size int) Payload {
	if len(payload) < size {
		return Payload{Size: size}
	}
	return Payload{BytesOf(payload), size}
}
