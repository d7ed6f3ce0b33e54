"""All that the acp lane sends, against the official schema. It is here because the rig installs that."""

import json

from jsonschema import Draft202012Validator

import hutch
from tests.lanes.support import CONFIGURABLE, LOADS, LOGINS, RESUMES, acp, asked, heard, turn
from tests.rig.agents import acp_schema

# `session/set_model`, for agents that have no options, is not in the stable schema and so is not sent here.
CALLS = "new load resume prompt cancel set_mode set_config_option"


def test_every_message_fits_the_schema(cli):
    for hello, opened in [(RESUMES, CONFIGURABLE), (LOADS, {})]:
        rules = 'auth_method = "good"\nsettings = { mode = "ask" }'
        session = acp(rules, hello=hello | LOGINS, opened=opened, locked=True)
        turn(session, "ask(); call('fs/read_text_file')", on_request=hutch.Request.approve)
        session.send("ask()")
        asked(session)
        session.interrupt()
        session.stop()
        session.resume()
        turn(session, "ask(['allow_once'])", on_request=hutch.Request.deny)
        session.remove(force=True)

    schema = json.loads(acp_schema().read_text())
    types = schema["$defs"]
    by_method = {each.get("x-method"): name for name, each in types.items() if not name.endswith("Response")}
    for message in heard():
        Draft202012Validator(schema).validate(message)
        # The whole schema lets anything pass as an extension, so each part is held to its own type too.
        part = next(key for key in ("params", "result", "error") if key in message)
        name = {"result": "RequestPermissionResponse", "error": "Error"}.get(part)
        name = name or by_method[message["method"]]
        Draft202012Validator({"$defs": types, "$ref": f"#/$defs/{name}"}).validate(message[part])
    wanted = {None, "initialize", "authenticate", *(f"session/{name}" for name in CALLS.split())}
    assert {message.get("method") for message in heard()} == wanted
