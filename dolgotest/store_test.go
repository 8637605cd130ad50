package dolgotest_test

import (
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

func TestMemoryStore(t *testing.T) {
	dolgotest.TestStore(t, func(*testing.T) dolgo.Store { return dolgo.NewMemoryStore() })
}
