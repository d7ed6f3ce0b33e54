from tests.sidecar.support import reporter

OWN = {"API_KEY": "secret", "LOGNAME": "me", "TEMP": "", "TERM": "xterm", "CODE_EXT_HOST_PID": "1"}


def test_the_default_passes_little_and_each_layer_overrides_the_last(hosts):
    host = hosts(env=OWN)
    values = {
        "USER": "set",
        "B": "set",
        "C": {"hostEnv": "LOGNAME"},
        "D": {"hostEnv": {"host_env": "LOGNAME"}},
    }
    env = host.report(host.open(reporter(env={"sanitized": {"set": values}}), env={"B": "asked"}))["env"]
    wanted = {
        "LOGNAME": "me",
        "TERM": "dumb",
        "NO_COLOR": "1",
        "USER": "set",
        "B": "asked",
        "C": "me",
        "D": "me",
    }
    assert env.items() >= wanted.items()
    assert not {"API_KEY", "TEMP", "HUTCH_HOME"} & env.keys()


def test_the_hosts_variables_are_refused(hosts, monkeypatch):
    monkeypatch.delenv("WINDIR", raising=False)
    host = hosts(env=OWN)
    for named, policy in [
        ("--trust-host-env", {"inheritAll": {"set": {}}}),
        ("API_KEY", {"sanitized": {"inherit": ["API_KEY"]}}),
        ("API_KEY", {"sanitized": {"set": {"A": {"hostEnv": "API_KEY"}}}}),
        ("secret", {"sanitized": {"set": {"A": {"secret": "ref"}}}}),
        ("A=B", {"sanitized": {"set": {"A=B": "c"}}}),
    ]:
        assert named in host.refusal("session/open", spec=reporter(env=policy))
    unset = reporter(env={"sanitized": {"set": {"A": {"hostEnv": "WINDIR"}}}})
    assert host.failure("session/open", spec=unset)["code"] == "agent_env_source_unavailable"


def test_trust_admits_inherit_all_and_changes_no_default(hosts):
    host = hosts("--trust-host-env", env=OWN)
    env = host.report(host.open(reporter(env={"inheritAll": {"set": {"A": "b"}}})))["env"]
    assert [env.get(name) for name in ("API_KEY", "TERM", "A", "CODE_EXT_HOST_PID")] == [
        "secret",
        "xterm",
        "b",
        None,
    ]
    assert "API_KEY" not in host.report(host.open(reporter()))["env"]


def test_the_directory_is_the_requests_then_the_specs_then_the_temporary_one(hosts, scratch):
    host, spec = hosts(env={"TMPDIR": str(scratch)}), reporter()
    assert host.report(host.open(spec))["cwd"] == str(scratch)
    spec["command"]["cwd"] = "/usr"
    assert host.report(host.open(spec))["cwd"] == "/usr"
    assert host.report(host.open(spec, cwd="/"))["cwd"] == "/"
