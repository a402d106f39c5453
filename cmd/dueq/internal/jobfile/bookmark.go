package jobfile

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"math/rand/v2"
)

// A Bookmark records how far an import has got. It is also the value of the --resume flag.
//
// Rows without a key get a key derived from the seed. So when a batch whose outcome was unknown is
// sent again, its jobs are recognized as duplicates and not stored twice.
type Bookmark struct {
	done int
	seed uint64 // 0 until the import has begun
	sum  uint32 // of the rows
}

const bookmarkLayout = "%d-%x-%x"

// Type names the value in the flag's help.
func (*Bookmark) Type() string { return "bookmark" }

func (b *Bookmark) String() string {
	if b.seed == 0 {
		return ""
	}
	return fmt.Sprintf(bookmarkLayout, b.done, b.seed, b.sum)
}

// Set reads what String wrote.
func (b *Bookmark) Set(text string) error {
	if _, err := fmt.Sscanf(text, bookmarkLayout, &b.done, &b.seed, &b.sum); err != nil || b.done < 0 || b.String() != text {
		return errors.New("give the bookmark that the import printed when it stopped")
	}
	return nil
}

// Done returns how many rows have been stored.
func (b *Bookmark) Done() int { return b.done }

// Open begins an import, or checks that it is the one to be resumed.
func (b *Bookmark) Open(spool *Spool) error {
	if b.seed == 0 {
		b.seed, b.sum = rand.Uint64()|1, spool.sum
	}
	if b.sum != spool.sum || b.done > spool.Len() {
		return errors.New("--resume is from an import of other rows: give the same file and the same flags as then")
	}
	return nil
}

// key returns the key of the nth row, which has the same length as a key that the client generates.
func (b *Bookmark) key(n int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d", b.seed, n))
	return base32.StdEncoding.EncodeToString(sum[:10])
}
