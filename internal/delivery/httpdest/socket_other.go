//go:build !unix

package httpdest

import (
	"errors"
	"syscall"
)

// canGlance is false, so every connection is an http.ClientConn, which watches for the server's close by itself.
const canGlance = false

func glance(syscall.RawConn, []byte) (int, error) { return 0, errors.ErrUnsupported }
