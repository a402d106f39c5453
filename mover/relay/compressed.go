package relay

import (
	"bytes"
	"encoding/binary"
)

// compression names the way in which phpredis has compressed a member, or returns "".
func compression(b []byte) string {
	switch {
	case bytes.HasPrefix(b, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return "ZSTD"
	case isLZ4(b):
		return "LZ4"
	case isLZF(b):
		return "LZF"
	}
	return ""
}

// isLZ4 recognizes the header that phpredis writes: a CRC-8 of the original size, and that size in
// four bytes.
func isLZ4(b []byte) bool {
	const head, bestRatio = 5, 255
	if len(b) <= head {
		return false
	}
	crc := byte(0xff)
	for _, c := range b[1:head] {
		crc ^= c
		for range 8 {
			crc = crc<<1 ^ crc>>7*0x31
		}
	}
	size := int(binary.LittleEndian.Uint32(b[1:]))
	return crc == b[0] && size > 0 && size <= bestRatio*(len(b)-head)
}

// isLZF checks the stream to its end, since LZF has no header. Each chunk is a few literal bytes,
// or a copy of earlier bytes.
func isLZF(b []byte) bool {
	at, written := 0, 0
	for at < len(b) {
		length, distance := int(b[at]>>5), int(b[at]&31)
		at++
		if length == 0 {
			at, written = at+distance+1, written+distance+1
			continue
		}
		if length == 7 && at < len(b) {
			length += int(b[at])
			at++
		}
		if at >= len(b) || distance<<8|int(b[at]) >= written {
			return false
		}
		at, written = at+1, written+length+2
	}
	return at == len(b) && written > 0
}
