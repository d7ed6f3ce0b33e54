"""Starting a session, in three calls: prepare, launch, commit.

Until the commit nobody else sees the session, and if the starter goes away it is all undone. The record is
written first, so whatever a killed keeper leaves is found and swept by the next start.
"""

import contextlib
import os

from hutch.agents import catalog
from hutch.keeper import service
from hutch.keeper.ledger import Ledger
from hutch.keeper.session import Session
from hutch.model.build import PROTOCOL, VERSION
from hutch.model.errors import HutchError
from hutch.model.records import Record, timestamp
from hutch.process import survivors
from hutch.store import files
from hutch.store.folder import Folder, KeeperInfo, Stored
from hutch.store.home import Home, new_id, remove
from hutch.system import host
from hutch.wire import methods
from hutch.wire.server import Caller, Server

OWNER_SOCKET, CALLBACK_SOCKET = "keeper.sock", "callback.sock"


class Start:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._folder: Folder | None = None
        self.session: Session | None = None
        self.committed = False
        server.register(methods.PREPARE, self._prepare)
        server.register(methods.LAUNCH, self._launch)
        server.register(methods.COMMIT, self._commit)

    async def _prepare(self, spec: methods.Start, _: Caller) -> methods.Prepared:
        """Take the name and open the sockets, so that a terminal can attach before the program starts."""
        cards = catalog.load()
        card = cards.choose(spec.agent, spec.command[0])
        home = Home(spec.home)
        with home.naming():
            _sweep(home)
            if spec.name:
                home.check_free(spec.name)
            folder = home.folder(new_id())
            stored = _first_record(folder.id, spec.name or home.free_name(spec.cwd), spec)
            os.mkdir(folder.path, 0o700)
            self._folder = folder
            lock = files.hold_lock(folder.lock)
            folder.write(stored)
        with files.reporting("start the session"):
            _log_to(folder.file("keeper.log"))
            self.session = Session(home, Ledger(folder, stored, lock), self._server, spec, cards, card)
            service.register(self._server, self.session)
            await self._server.listen(folder.file(OWNER_SOCKET), "owner")
            await self._server.listen(folder.file(CALLBACK_SOCKET), "callback")
        return methods.Prepared(folder.id, stored.record.name)

    async def _launch(self, _params: methods.Nothing, _: Caller) -> methods.Nothing:
        with files.reporting("start the session"):
            self._prepared().launch()
        return methods.Nothing()

    async def _commit(self, _params: methods.Nothing, _: Caller) -> Record:
        ledger = self._prepared().ledger
        with files.reporting("write the session's record"):
            ledger.commit()
        self.committed = True
        return ledger.record

    def _prepared(self) -> Session:
        if self.session is None:
            raise HutchError("protocol", "the session is not prepared", "call `prepare` first")
        return self.session

    async def roll_back(self) -> None:
        self._server.stop_listening()
        if self.session:
            await self.session.tree.kill()
        if self._folder:
            with contextlib.suppress(OSError):
                remove(self._folder)


def _first_record(session_id: str, name: str, spec: methods.Start) -> Stored:
    now = timestamp()
    record = Record(
        id=session_id,
        name=name,
        parent=spec.parent,
        command=spec.command,
        cwd=spec.cwd,
        meta=spec.meta,
        size=spec.size,
        created=now,
        changed=now,
        keeper_pid=os.getpid(),
        build=VERSION,
        protocol=PROTOCOL,
    )
    keeper = KeeperInfo(
        socket=OWNER_SOCKET,
        machine=host.machine_id(),
        hostname=os.uname().nodename,
        boot=host.boot_id(),
        started=host.start_time(os.getpid()),
        mark=host.set_mark(session_id),
    )
    return Stored(staged=True, record=record, keeper=keeper, env_names=sorted(spec.extra_environment))


def _sweep(home: Home) -> None:
    for folder, stored in list(home.abandoned()):
        if stored and stored.keeper.mark is not None and stored.keeper.boot == host.boot_id():
            survivors.end(stored.keeper.mark, grace=0)
        with contextlib.suppress(OSError):
            remove(folder)


def _log_to(path: str) -> None:
    descriptor = files.create(path, os.O_APPEND)
    os.dup2(descriptor, 2)
    os.close(descriptor)
