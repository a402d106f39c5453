package relay_test

import (
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func TestMain(m *testing.M) { testredis.Main(m) }
