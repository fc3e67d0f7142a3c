package httpdest

import (
	"context"
	"net"
	"syscall"
)

// socket is a TCP connection that can be read without waiting.
type socket struct {
	net.Conn
	raw syscall.RawConn
	// While glancing is set, a Read that would wait returns os.ErrDeadlineExceeded, which TLS survives.
	glancing bool
}

func openSocket(ctx context.Context, hostPort string) (*socket, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return nil, err
	}
	raw, _ := conn.(*net.TCPConn).SyscallConn() // fails only for a nil connection
	return &socket{Conn: conn, raw: raw}, nil
}

func (s *socket) Read(into []byte) (int, error) {
	if s.glancing {
		return glance(s.raw, into)
	}
	return s.Conn.Read(into)
}
