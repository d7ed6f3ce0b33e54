import contextlib
import json
import os
import signal
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import hutch
from hutch.model import limits
from tests.core.support import SLEEP, raises
from tests.support import PATIENCE, eventually

HERE = "127.0.0.1"


class Echo(socketserver.BaseRequestHandler):
    """Says `bye` after the client's end of input, which only a half-open connection can carry."""

    def handle(self):
        with contextlib.suppress(OSError):
            while data := self.request.recv(65536):
                self.request.sendall(data)
            self.request.sendall(b"bye")


class Server(socketserver.ThreadingTCPServer):
    """Has its port from the start, and listens from `begin` on."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self):
        super().__init__((HERE, 0), Echo, bind_and_activate=False)
        self.server_bind()
        self.port = self.server_address[1]

    @contextlib.contextmanager
    def begin(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield self.port
        finally:
            self.shutdown()


@pytest.fixture
def port():
    with Server() as server, server.begin() as port:
        yield port


def connect(port):
    return socket.create_connection((HERE, port), PATIENCE)


def rest(connection):
    with contextlib.suppress(ConnectionError), connection.makefile("rb") as stream:
        return stream.read()
    return b""


def echoes(connection):
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"x")
        return connection.recv(1) == b"x"
    return False


def works(port):
    with connect(port) as connection:
        return echoes(connection)


def start_forward(cli, session, port):
    process = cli.spawn("forward", session, f"0:{port}", "--json")
    printed = json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))
    assert printed == {"address": f"{HERE}:{printed['local']}", "local": printed["local"], "port": port}
    assert "forwarding to" in process.stderr.readline()
    return process, printed["local"]


def test_more_connections_at_once_than_one_ssh_connection_carries(cli, far, port):
    far.cli.start("-n", "web", *SLEEP)
    process, local = start_forward(cli, "far:web", port)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(local)) for _ in range(12)]
        assert all(map(echoes, connections))
        data, before = os.urandom(3_000_000), far.link.sent
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(rest, connections[0])
            connections[0].sendall(data)
            connections[0].shutdown(socket.SHUT_WR)
            assert reply.result() == data + b"bye"
        assert far.link.sent - before > len(data)
    with pytest.raises(ConnectionRefusedError):  # a listener on every address would answer here
        socket.create_connection(("127.0.0.2", local))
    far.cli("stop", "web")
    assert process.wait(PATIENCE) == 0
    assert "web has ended" in process.stderr.read()


def test_it_outlasts_a_missing_server_and_a_dropped_link(cli, far):
    far.cli.start("-n", "web", *SLEEP)
    with Server() as server:
        process, local = start_forward(cli, "far:web", server.port)
        assert not works(local)
        complaint = process.stderr.readline()
        assert "nothing answers" in complaint and str(server.port) in complaint
        with server.begin(), connect(local) as connection:
            assert echoes(connection)
            far.link.refuse()
            assert rest(connection) == b""
            assert not works(local)
            far.link.restore()
            assert works(local)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 130


def test_python_forwards_through_a_command_host(cli, far, scratch, port):
    (scratch / "config/hutch").mkdir(parents=True)
    (scratch / "config/hutch/config.toml").write_text(f"[hosts.box]\ncommand = {json.dumps(far.enter)}\n")
    far.cli.start("-n", "web", *SLEEP)
    session = hutch.get("box:web")
    with raises("port_in_use"), session.forward(port):  # the machines share one loopback
        pass
    assert cli.error("forward", "box:web", port, status=4)["code"] == "port_in_use"
    with session.forward(port, local=0) as local:
        connection = connect(local)
        assert echoes(connection)
    with connection:
        assert rest(connection) == b""
    with pytest.raises(ConnectionRefusedError):
        connect(local)
    assert far.link.connections == 0


def test_a_session_on_this_machine(cli, port, monkeypatch):
    session = hutch.run(SLEEP, name="web")
    done = cli("forward", "web", port)
    assert done.stdout == f"{HERE}:{port}\n" and "nothing to forward" in done.stderr

    monkeypatch.setattr(limits, "FORWARDED", 1)
    with session.forward(port, 0) as local, connect(local) as first, connect(local) as second:
        assert echoes(first)
        second.sendall(b"x")
        second.settimeout(0.2)
        with pytest.raises(TimeoutError):
            second.recv(1)
        first.close()
        second.settimeout(PATIENCE)
        assert second.recv(1) == b"x"

    session.stop()
    assert cli.error("forward", "web", f"0:{port}", status=4)["code"] == "wrong_state"


def test_python_logs_a_failed_connection(cli, caplog):
    with Server() as server, hutch.run(SLEEP).forward(server.port, 0) as local:
        assert not works(local)
        eventually(lambda: f"nothing answers on port {server.port}" in caplog.text)


@pytest.mark.parametrize("ports", ["0", "65536", "65536:80", "0.0.0.0:80:80", ":80", "http"])
def test_bad_ports_are_refused_before_the_session_is_looked_for(cli, ports):
    assert cli.error("forward", "none", ports, status=2)["code"] == "usage"
