"""A TCP proxy on loopback that loses connections as a firewall or a NAT does: without a word.

The proxy's kernel still acknowledges what is sent, so TCP keepalive notices nothing. Only a
deadline of the client's own can.
"""

import contextlib
import socket
import threading

from scripts.local_services import free_port


class Connection:
    """One client's connection. Once dropped it passes nothing either way, not even a close."""

    def __init__(self, client: socket.socket, server: socket.socket | None) -> None:
        self.is_dropped = server is None
        self._sockets = [client, server] if server else [client]
        for each in self._sockets:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def drop(self) -> None:
        self.is_dropped = True

    def close(self) -> None:
        # Unlike closing a socket, this wakes the thread that reads from it.
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def run(self) -> None:
        """Returns when both ends have closed."""
        client, server = self._sockets[0], self._sockets[-1]
        answers = threading.Thread(target=self._pump, args=(server, client), daemon=True)
        answers.start()
        self._pump(client, server)
        answers.join()
        for each in self._sockets:
            each.close()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if not self.is_dropped:
                    sink.sendall(data)
        if not self.is_dropped:
            self.close()


class Proxy:
    """Forwards `port` to `server_port` inside a `with` block."""

    def __init__(self, server_port: int) -> None:
        self.port = free_port()
        self._server_port = server_port
        self._connections: list[Connection] = []
        self._is_silent = False
        self._is_closing = False

    @property
    def connections(self) -> list[Connection]:
        """Those that work now, oldest first. Each can be dropped by itself."""
        return [each for each in self._connections.copy() if not each.is_dropped]

    def drop(self) -> None:
        """Drop the connections that are open now. New ones work."""
        for connection in self.connections:
            connection.drop()

    def silence(self) -> None:
        """Drop the open connections, and each new one until `restore`."""
        self._is_silent = True
        self.drop()

    def restore(self) -> None:
        """Let new connections through, and close the dropped ones so that both ends know."""
        self._is_silent = False
        for connection in self._connections.copy():
            if connection.is_dropped:
                connection.close()

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()
        return self

    def __exit__(self, *_) -> None:
        self._is_closing = True
        # No other way to wake `accept` works on every system.
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._accepting.join()
        self._listener.close()
        for connection in self._connections.copy():
            connection.close()

    def _accept(self) -> None:
        while not self._is_closing:
            client, _ = self._listener.accept()
            server = None
            try:
                if not (self._is_silent or self._is_closing):
                    server = socket.create_connection(("127.0.0.1", self._server_port))
            except OSError:
                client.close()
                continue
            connection = Connection(client, server)
            self._connections.append(connection)
            if self._is_silent:  # `silence` may have come since we looked
                connection.drop()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        connection.run()
        self._connections.remove(connection)
