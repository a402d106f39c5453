package record

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"strings"
	"time"
)

// The queue "renewals{16}" has 16 parts, from "renewals{1/16}" to "renewals{16/16}". Each part is an
// ordinary queue in Redis, and a job's key picks its part. Nothing else says that a queue has parts,
// so the names and the hash in this file belong to the stored format.

// MaxParts is the most parts that a queue can have.
const MaxParts = 256

// cutBraces splits "name{text}". It reports false for a name that does not end like that.
func cutBraces(queue string) (name, text string, ok bool) {
	rest, ok := strings.CutSuffix(queue, "}")
	if !ok {
		return queue, "", false
	}
	return strings.Cut(rest, "{")
}

// CheckQueue checks a queue's name, as a user gives it.
func (l Limits) CheckQueue(queue string) error {
	if !strings.ContainsAny(queue, "{}") {
		return l.CheckName("queue name", queue)
	}
	name, text, ok := cutBraces(queue)
	parts, _ := strconv.Atoi(text) // a number that is too large gives the largest int
	switch whole := WholeName(queue); {
	case whole != queue && CountParts(whole) > 1:
		return Invalid("%.300q is one part of a queue, and a job's key picks its part: name the queue %.300q", queue, whole)
	case !ok || name == "" || strings.Contains(name, "}") || text == "" || strings.Trim(text, "0123456789") != "":
		return Invalid("the queue name %.300q has a brace in the wrong place: braces go at its end, around its number of parts, as in renewals{16}", queue)
	case parts < 2 || parts > MaxParts || text[0] == '0':
		return Invalid("the queue name %.300q asks for %.20s parts: give 2 to %d with no leading zero, or leave the braces out", queue, text, MaxParts)
	}
	return l.CheckName("queue name", name)
}

// CountParts returns how many parts a queue has. An ordinary queue is its own one part.
func CountParts(queue string) int {
	if _, text, ok := cutBraces(queue); ok {
		if parts, err := strconv.Atoi(text); err == nil && parts >= 1 && parts <= MaxParts {
			return parts
		}
	}
	return 1
}

// PartName returns the name of a queue's part. The first has the index 0.
func PartName(queue string, index int) string {
	if CountParts(queue) == 1 {
		return queue
	}
	name, parts, _ := cutBraces(queue)
	return name + "{" + strconv.Itoa(index+1) + "/" + parts + "}"
}

// ParsePart undoes PartName.
func ParsePart(part string) (queue string, index int) {
	name, text, _ := cutBraces(part)
	first, parts, isPart := strings.Cut(text, "/")
	if !isPart {
		return part, 0
	}
	number, _ := strconv.Atoi(first)
	return name + "{" + parts + "}", number - 1
}

// WholeName returns the name of the queue that a part belongs to. Any other name stays as it is.
func WholeName(part string) string {
	queue, _ := ParsePart(part)
	return queue
}

// PartOf returns the index of the part that has a key. A recurring job is in the part of its name.
// One script stores the jobs of its ticks there, so the ticks at the end of a key are not hashed.
func PartOf(key string, parts int) int {
	if parts == 1 {
		return 0
	}
	for at := strings.LastIndexByte(key, '@'); at >= 0 && strings.HasSuffix(key, "Z"); at = strings.LastIndexByte(key, '@') {
		if _, err := time.Parse(time.RFC3339, key[at+1:]); err != nil {
			break
		}
		key = key[:at]
	}
	sum := sha256.Sum256([]byte(key))
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(parts))
}

// CheckGroupsIn refuses the use of a group in a queue with parts.
func CheckGroupsIn(queue string) error {
	if queue = WholeName(queue); CountParts(queue) > 1 {
		return Invalid("the queue %q has parts, and a group's order and limits need one server: leave out the group, or use a queue without parts", queue)
	}
	return nil
}
