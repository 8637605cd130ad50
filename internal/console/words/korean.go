package words

import "sync"

var korean = sync.OnceValue(func() map[string]string { return map[string]string{} })
