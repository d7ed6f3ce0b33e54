"""What a session's program is started with: its real command line, and its environment."""

from msgspec import Struct

from hutch.agents import arguments, transcript
from hutch.agents.card import Card
from hutch.agents.catalog import Catalog
from hutch.keeper.ssh_agent import AgentLink
from hutch.lanes.pty import hooks
from hutch.model.errors import HutchError
from hutch.process import environment
from hutch.store.folder import Folder
from hutch.wire.methods import CALLBACK_SOCKET, Start


class Plan(Struct):
    argv: list[str]
    conversation: str | None  # if it is known before the agent starts


def variables(spec: Start, folder: Folder, catalog: Catalog, ssh_agent: AgentLink) -> dict[str, str]:
    own = {"HUTCH_SESSION": folder.id, "HUTCH_CALLBACK": folder.file(CALLBACK_SOCKET)}
    if spec.exact_environment:
        return spec.environment | own
    env = environment.inherited(spec.environment, clean=spec.clean_environment, markers=catalog.markers)
    env |= {"TERM": environment.TERM, "PWD": spec.cwd}
    if "HUTCH_HOME" in env or spec.clean_environment:
        env["HUTCH_HOME"] = spec.home  # a relative one would mean something else there
    if agent_socket := env.get("SSH_AUTH_SOCK"):
        env["SSH_AUTH_SOCK"] = ssh_agent.open(agent_socket)
    return env | spec.extra_environment | own


def plan(
    spec: Start, folder: Folder, card: Card | None, env: dict[str, str], resumed: str | None, private: str
) -> Plan:
    """For the pty lane. Adds the hooks' variables to `env`. `resumed` is the conversation to bring back."""
    argv, conversation, flags = spec.command, resumed, list[str]()
    if card and card.hooks:
        flags = hooks.install(card.hooks, folder.path, env, spec.environment.get("HUTCH_HOOK"))
    if card and resumed:
        _check_saved(card, env, resumed, private)
        argv = arguments.for_resume(card, argv, flags, resumed)
    elif card:
        argv, conversation = arguments.for_start(card, argv, flags)
    return Plan(argv, conversation)


def kept_variables(card: Card | None, env: dict[str, str]) -> dict[str, str]:
    """Where the agent keeps its conversations. These values are no secrets, and `resume` needs them."""
    return {name: env[name] for name in (card.launch.keep_variables if card else ()) if name in env}


def _check_saved(card: Card, env: dict[str, str], conversation: str, private: str) -> None:
    if card.transcript and not transcript.paths(card.transcript, env, conversation, private):
        raise HutchError(
            "wrong_state",
            f"there is no conversation {conversation} under {transcript.root(card.transcript, env, private)}",
            "an agent saves one only after its first prompt; start a new session with `hutch run`",
        )
