"""Key names such as `C-c` and `S-Enter`, and the bytes that a terminal would send for them."""

# The bits of a modifier parameter, which is sent as their sum plus one.
SHIFT, ALT, CTRL = 1, 2, 4

_KITTY_DISAMBIGUATE, _KITTY_ALTERNATES, _KITTY_ALL_KEYS, _KITTY_TEXT = 1, 4, 8, 16

_PREFIXES = {"s-": SHIFT, "m-": ALT, "c-": CTRL, "shift-": SHIFT, "alt-": ALT, "ctrl-": CTRL}
_CHARACTERS = {"enter": "\r", "esc": "\x1b", "tab": "\t", "backspace": "\x7f", "space": " "}
_LETTER_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_PF_KEYS = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_TILDE_KEYS = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6} | {
    f"f{index}": code for index, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), start=5)
}
_ALIASES = {
    "return": "enter",
    "escape": "esc",
    "bspace": "backspace",
    "ins": "insert",
    "ic": "insert",
    "del": "delete",
    "dc": "delete",
    "pgup": "pageup",
    "ppage": "pageup",
    "pgdn": "pagedown",
    "npage": "pagedown",
}
# What xterm sends for Ctrl with these, beside the letters and `@[\]^_`.
_CONTROL_CODES = dict(zip(" 2345678/?\x7f", "\0\0\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x7f\x08", strict=True))


def parse_key(name: str) -> tuple[str, int]:
    """A character or a function key's lower-case name, and the modifiers. Raises ValueError."""
    key, modifiers = name, 0
    while prefix := next((each for each in _PREFIXES if key[: len(each)].lower() == each), None):
        if modifiers & _PREFIXES[prefix]:  # else a name of a million prefixes would hold the keeper up
            break
        key, modifiers = key[len(prefix) :], modifiers | _PREFIXES[prefix]
    if len(key) == 1 and (key.isprintable() or key in _CHARACTERS.values()):
        if "A" <= key <= "Z":
            # By custom `C-C` is `C-c`, while `M-C` is typed with Shift.
            return key.lower(), modifiers if modifiers & CTRL else modifiers | SHIFT
        return key, modifiers
    key = _ALIASES.get(key.lower(), key.lower())
    if key == "btab":
        return "\t", modifiers | SHIFT
    if key in _CHARACTERS:
        return _CHARACTERS[key], modifiers
    if key in _LETTER_KEYS or key in _PF_KEYS or key in _TILDE_KEYS:
        return key, modifiers
    raise ValueError(
        f"unknown key {name[:80]!r}: use one character or Enter, Esc, Tab, Backspace, Space, Up, Down, "
        "Left, Right, Home, End, PageUp, PageDown, Insert, Delete or F1 to F12, after any of C-, M-, S-"
    )


def check_key(name: str) -> None:
    """Raise ValueError unless `name` names a key."""
    parse_key(name)


def control_code(character: str) -> str | None:
    """What Ctrl makes of a character in the legacy encoding, if anything."""
    if "a" <= character <= "z" or "@" <= character <= "_":
        return chr(ord(character) & 0x1F)
    return _CONTROL_CODES.get(character)


def encode_key(
    name: str, *, application_cursor: bool = False, kitty_flags: int = 0, modify_other_keys: bool = False
) -> bytes:
    """A press of the key, in the encoding that the program has asked for."""
    key, modifiers = parse_key(name)
    kitty = bool(kitty_flags & (_KITTY_DISAMBIGUATE | _KITTY_ALL_KEYS))
    if len(key) > 1:
        return _function_key(key, modifiers, application_cursor, kitty).encode()
    if kitty:
        return _kitty_character(key, modifiers, kitty_flags).encode()
    back_tab = (key, modifiers) == ("\t", SHIFT)
    if modify_other_keys and modifiers and not _is_text(key, modifiers) and not back_tab:
        return b"\x1b[27;%d;%d~" % (modifiers + 1, ord(_shifted(key, modifiers)))
    return _legacy_character(key, modifiers).encode()


def _function_key(key: str, modifiers: int, application_cursor: bool, kitty: bool) -> str:
    parameter = f";{modifiers + 1}" if modifiers else ""
    if kitty and key == "f3":
        return f"\x1b[13{parameter}~"  # Its legacy form looks like a cursor report.
    if key in _TILDE_KEYS:
        return f"\x1b[{_TILDE_KEYS[key]}{parameter}~"
    final = _LETTER_KEYS.get(key) or _PF_KEYS[key]
    if modifiers:
        return f"\x1b[1{parameter}{final}"
    return f"\x1bO{final}" if not kitty and (application_cursor or key in _PF_KEYS) else f"\x1b[{final}"


def _kitty_character(key: str, modifiers: int, flags: int) -> str:
    text, shifted = _is_text(key, modifiers), _shifted(key, modifiers)
    if not flags & _KITTY_ALL_KEYS and (text or (not modifiers and key != "\x1b")):
        return shifted
    code = f"{ord(key)}:{ord(shifted)}" if flags & _KITTY_ALTERNATES and shifted != key else str(ord(key))
    if text and flags & _KITTY_TEXT:
        return f"\x1b[{code};{modifiers + 1};{ord(shifted)}u"
    return f"\x1b[{code};{modifiers + 1}u" if modifiers else f"\x1b[{code}u"


def _legacy_character(key: str, modifiers: int) -> str:
    if key == "\t" and modifiers & SHIFT:
        sent = "\x1b[Z"
    else:
        sent = (control_code(key) if modifiers & CTRL else None) or _shifted(key, modifiers)
    return f"\x1b{sent}" if modifiers & ALT else sent


def _is_text(key: str, modifiers: int) -> bool:
    return key.isprintable() and not modifiers & (ALT | CTRL)


def _shifted(key: str, modifiers: int) -> str:
    """Only letters are shifted: what Shift makes of other keys depends on the layout."""
    return key.upper() if modifiers & SHIFT and len(key.upper()) == 1 else key
