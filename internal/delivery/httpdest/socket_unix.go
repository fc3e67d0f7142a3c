//go:build unix

package httpdest

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const canGlance = true

// glance reads what has arrived. Go keeps its sockets in non-blocking mode.
func glance(raw syscall.RawConn, into []byte) (n int, err error) {
	if closed := raw.Control(func(fd uintptr) { n, err = syscall.Read(int(fd), into) }); closed != nil {
		return 0, closed
	}
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return 0, os.ErrDeadlineExceeded
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}
