"""A download site on loopback, and the files that describe what is on it."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hutch.installer.sources import platform_key

TOOL = b'#!/bin/sh\necho "tool $*"\n'
HERE = platform_key()
REGISTRY_KEY = HERE.replace("x64", "x86_64").replace("arm64", "aarch64")


def sha(data):
    return hashlib.sha256(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.files.get(self.path)
        answer = answer.pop(0) if isinstance(answer, list) else answer
        if callable(answer):
            answer(self)
        elif isinstance(answer, bytes):
            self.begin(len(answer))
            self.wfile.write(answer)
        elif isinstance(answer, str):
            self.begin(0, 302, Location=answer)
        else:
            self.begin(0, answer or 404)

    def begin(self, length, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """A path in `files` gives bytes, a status, a redirect, a function, or each of a list in turn."""

    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(context)}://127.0.0.1:{self.server_port}"
        self.files, self.asked = {"/tool-1": TOOL}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    def lock(self, content=TOOL, version="1", platform=HERE, schema="3.0", **fields):
        """The arguments that install the component `tool`."""
        build = {"filename": f"tool-{version}", "executable": "the-tool", "sha256": sha(content)} | fields
        component = {"componentVersion": version, "baseUrl": self.url, "platforms": {platform: build}}
        Path("lock.json").write_text(
            json.dumps({"schemaVersion": schema, "components": {"tool": component}}, indent=1)
        )
        return "tool", "--lock", "lock.json"

    def entry(self, **distribution):
        """The arguments that install the registry's agent `tool`."""
        agents = [{"id": "broken"}, {"id": "tool", "version": "2.0.0", "distribution": distribution}]
        self.files["/registry.json"] = json.dumps({"version": "1.0.0", "agents": agents}).encode()
        return "tool", "--registry", f"{self.url}/registry.json"

    def archive(self, name, content, **fields):
        self.files[f"/{name}"] = content
        binary = {
            "archive": f"{self.url}/{name}",
            "cmd": "./bin/tool",
            "sha256": sha(content).upper(),
        } | fields
        return self.entry(binary={REGISTRY_KEY: binary})


def tar(entries, compression="gz"):
    """An entry is bytes, a link's target, or a type and a target."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size, entry.mode = len(content), 0o4777
            else:
                entry.type, entry.linkname = (
                    (tarfile.SYMTYPE, content) if isinstance(content, str) else content
                )
            archive.addfile(entry, io.BytesIO(content) if entry.size else None)
    return data.getvalue()


def zipped(entries):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o120777 if isinstance(content, str) else 0o100644) << 16
            archive.writestr(entry, content)
    return data.getvalue()


def left(cli):
    """Every file under the installs, less the locks."""
    found = (cli.home / "installs").glob("*/**/*")
    return sorted(str(path.relative_to(cli.home / "installs")) for path in found if not path.is_dir())
