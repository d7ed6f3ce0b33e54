"""The page's files, which hold no data, and the login link."""

import os

from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from hutch.model.errors import HutchError
from hutch.web import tokens
from hutch.web.routes import Call, Table

routes = Table()

_FILES = StaticFiles(directory=os.path.join(os.path.dirname(__file__), "page"), check_dir=False)
_COOKIE_SECONDS = 400 * 24 * 3600  # the most that browsers allow
# xterm.js writes style elements.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_WRONG_TOKEN = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>hutch</title><link rel="icon" href="/static/icon.svg">
<link rel="stylesheet" href="/static/base.css"><link rel="stylesheet" href="/static/layout.css">
<form id="login" action="/login"><h1>This link does not work</h1>
<p>Its token is wrong, or has been rotated.
Open the link that <code>hutch serve --link</code> prints, or paste its token.</p>
<input name="token" type="password" aria-label="Token" autocomplete="current-password" required>
<button class="primary">Sign in</button></form></html>
"""


async def _file(call: Call, path: str) -> Response:
    response = await _FILES.get_response(path, call.connection.scope)
    response.headers.update({"Cache-Control": "no-cache", "Content-Security-Policy": _POLICY})
    return response


@routes.route("GET", "/", access="public")
async def page(call: Call) -> Response:
    return await _file(call, "index.html")


@routes.route("GET", "/static/{path:path}", access="public")
async def static(call: Call) -> Response:
    return await _file(call, call.path["path"])


@routes.route("GET", "/login", access="public")
async def login(call: Call) -> Response:
    connection, token = call.connection, tokens.read(call.hub.home)
    if not tokens.same(connection.query_params.get("token", "").strip(), token):
        if "text/html" in connection.headers.get("accept", ""):
            return HTMLResponse(_WRONG_TOKEN, 401, {"Content-Security-Policy": _POLICY})
        raise HutchError(
            "unauthorized", "the token is wrong, or has been rotated", "`hutch serve --link` prints the link"
        )
    response = RedirectResponse("/", 303)
    secure = call.hub.url == f"https://{connection.headers['host'].lower()}"
    secure |= connection.headers.get("x-forwarded-proto") == "https"  # from a proxy that rewrites Host
    response.set_cookie(
        *tokens.cookie(token),
        max_age=_COOKIE_SECONDS,
        path="/api",
        secure=secure,
        httponly=True,
        samesite="strict",
    )
    return response
