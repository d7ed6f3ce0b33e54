"""Each harness, with the inputs that fuzzing starts from and the words that it splices in."""

from tests.fuzz import cards, streams

SEQUENCES = [
    *(b"\x1b" + rest for rest in rb"[ ] P _ \ O [M [< [? [> [200~ [201~ ]11; ]4; ]52; P>| _G Z".split()),
    *b"; : ? u ~ $p 27;5; 92;5 99;5 :3 1049 2048 6n \x07 \x18 \x1c \x03 \x05".split(),
    "終😀".encode(),
    b"\xc2\x9b",
]

TARGETS = {
    harness.__name__: (harness, seeds, words)
    for harness, seeds, words in [
        (
            streams.lines,
            [b'{"id":1}\n\n[1e999]\nrest', b'"\\ud800"\n{"data":{"code":1}}\n', b"x" * 25 + b"\n"],
            [b"\n", b"\\ud800", b"NaN", b'{"data":', b"9" * 20],
        ),
        (streams.frames, [b"\1\0\0\0\2hi\5\0\0\0\0\3\0\0", b"\3\0\0\0\1a\3\0\0\0\x19"], [b"\0\0\0"]),
        (
            streams.reports,
            [
                b"state=blocked:kind=auth:id=a/b:progress=7:msg=aGk=\nstate=idle:app=x\nstate=clear:id=a",
                b"state=error:title=4oCuYQ==\nstate=asleep\nstate=done:msg=Gw==",
            ],
            b"state= id= kind= app= title= msg= progress= clear working : / \n \x1bc \x1b]133;A".split(b" "),
        ),
        (
            streams.key_names,
            [b"C-\\", b"ctrl-alt-F3", b"S-Tab", b"M-C", b"Esc", "S-ß".encode(), b"C-"],
            b"C- M- S- shift- ctrl- Enter Space Up F12 BTab PgDn".split(),
        ),
        (streams.detach, [b"a\x1b[200~\x1c\x1b[201~b\x1b[92;5uc", b"\x1b[27;5;92~", b"\x1b[9"], SEQUENCES),
        (
            streams.typing,
            [b"ab\x1b[200~\r\x1b[201~\x03", b"\x1b[<0;1;1M\x1b[M!!!\x1b]11;rgb:0/0/0\x1b\\\x1b[99;5u\x1bOA"],
            SEQUENCES,
        ),
        (
            streams.output,
            [b"a\x1b[6n\x1b[?1004;2048h\x1b]4;1;?;2;red\x07\xc3\xa9", b"\x1bP$qm\x1b\\\x1b]2;t\x1b[c\x1b[1m"],
            SEQUENCES,
        ),
        (
            cards.card_file,
            [
                b'programs = ["a"]\n[input]\nclear = ["C-u"]\nbox = "(?P<draft>.*)"\n',
                b'[dialogs]\npermission = false\n[rpc.prompt]\nmethod = "m"\nparams = { a = 1 }\n',
                b"programs" + b".a" * 40 + b" = 0xffff\n",
                b"\xff\xfel\0a\0b\0e\0l\0=\0'\0'\0",
            ],
            b"programs name hooks launch rpc acp cli params false nan 1979-05-27 [[ ]] ''' \\u0000".split(),
        ),
        (cards.card_values, [b"\0\0\0", b"\0\2\xff(?P<draft>.*)", b"\1\0\x10"], [b"(?P<", b"(?i)", b"{1,"]),
    ]
}
