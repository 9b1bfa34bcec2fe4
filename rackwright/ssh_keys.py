"""Public keys as people paste them, turned into lines for authorized_keys. No complaint quotes the text."""

import base64
import re
from collections.abc import Iterator

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

MIN_RSA_BITS = 2048
MAX_CHARACTERS = 100_000

# The last is how OpenSSH's private keys begin, for one that was pasted without its first line.
_PRIVATE = re.compile(r"PRIVATE\s+KEY|PuTTY-User-Key-File|Private-Lines|b3BlbnNzaC1rZXktdjE")
_KIND = re.compile(r"(?<!\S)(?:sk-)?(?:ssh-(?:ed25519|rsa|dss)|ecdsa-sha2-nistp\d+)(?:@openssh\.com)?(?!\S)")
_OPTION = (
    r"(?:no-)?(?:(?:agent|port|x11)-forwarding|pty|user-rc|touch-required|verify-required)|restrict"
    r'|cert-authority|(?:from|command|environment|expiry-time|permitopen|permitlisten|principals)="(?:[^"\\]|\\.)*"'
)
_OPTIONS = re.compile(rf"(?:{_OPTION})(?:,(?:{_OPTION}))*", re.IGNORECASE)
# Bounded, or a long row of dashes would take minutes.
_BLOCK = re.compile(
    r"-{1,9} ?BEGIN (SSH2 |RSA |)PUBLIC KEY ?-++((?:(?!- ?BEGIN ).){0,5000}?)-{1,9} ?END \1PUBLIC KEY ?-+",
    re.DOTALL,
)
# With NUL and undecoded bytes, which are what is left of the UTF-16 that PowerShell writes.
_INVISIBLE = re.compile(r"[\ufeff\u200b-\u200d\u2060\u00ad\0\udc80-\udcff]")
_CURE = "Paste the whole line of the .pub file, which begins like ssh-ed25519 AAAA"


def holds_a_private_key(text: str) -> bool:
    return bool(_PRIVATE.search(text))


def key_lines(text: str) -> list[str]:
    """Raises ValueError, with cause and cure."""
    text = _INVISIBLE.sub("", text)
    if holds_a_private_key(text):
        raise ValueError(
            "it is a private key. Give the .pub file's line instead, and have the owner make a new pair, "
            "since this one is no longer safe"
        )
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_CHARACTERS:,} characters. {_CURE}")
    if re.fullmatch(r"\s*(~|\.{0,2}/|https?://|gh:|lp:)\S*\s*|\s*\S+\.pub\s*", text):
        raise ValueError(
            "it says where a key is. Paste the key, or read it from keys/ beside the inventory: "
            "\"{{ lookup('file', inventory_dir ~ '/../keys/NAME.pub') }}\""
        )
    lines = [re.sub(r"\s", " ", line).strip() for line in text.splitlines()]
    active = "\n".join(line for line in lines if not line.startswith("#"))
    return [_line(each) for each in _entries(_BLOCK.sub(_from_block, active))]


def unrestricted_key_lines(text: str) -> list[str]:
    """For a machine's only login, which an option such as `from=` could close."""
    lines = key_lines(text)
    if not all(map(_KIND.match, lines)):
        raise ValueError("a key has options before it, which could lock its owner out. Remove them")
    return list(dict.fromkeys(lines))


def _from_block(block: re.Match[str]) -> str:
    """PuTTY saves a public key in the form of RFC 4716, and OpenSSL as PEM."""
    try:
        if block[1] != "SSH2 ":
            pem = f"-----BEGIN {block[1]}PUBLIC KEY-----{block[2]}-----END {block[1]}PUBLIC KEY-----"
            key = serialization.load_pem_public_key(re.sub(r"(?<=-{5}) | (?=-{5})", "\n", pem).encode())
            line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
            return f"\n{line.decode()}\n"
        headers, start, rest = block[2].partition("AAAA")
        body = "".join((start + rest).split())
        data = base64.b64decode(body, validate=True)
        comment = re.search(r'Comment: *"?([^"\n]*)', headers)
        return f"\n{data[4 : 4 + data[3]].decode()} {body} {comment[1] if comment else ''}\n"
    except (ValueError, IndexError, UnsupportedAlgorithm):
        raise ValueError(f"the key is cut short or damaged. {_CURE}") from None


def _entries(text: str) -> Iterator[str]:
    """A line that names no kind of key goes on with the one before: mail wraps long lines."""
    entry = ""
    for line in filter(None, text.splitlines()):
        if entry and _KIND.search(line):
            yield entry
            entry = ""
        entry = f"{entry} {line}".strip()
    if entry:
        yield entry


def _line(entry: str) -> str:
    kind = _KIND.search(entry)
    if not kind:
        raise ValueError(f"it is no SSH public key. {_CURE}")
    options, words = entry[: kind.start()].strip(), entry[kind.end() :].split()
    # sshd would pass over the line without a word. To drop the options would let more in than was meant.
    if options and not _OPTIONS.fullmatch(options):
        raise ValueError("what stands before the key is no option of authorized_keys. Correct or remove it")
    if kind[0] == "ssh-dss":
        raise ValueError("sshd no longer takes DSA keys. Make a new one with `ssh-keygen -t ed25519`")
    for count in range(1, min(len(words), 100) + 1):
        if _is_whole(kind[0], body := "".join(words[:count])):
            break
    else:
        raise ValueError(f"the key is cut short or damaged. {_CURE}")
    comment = " ".join(words[count:])
    if re.search(r"AAAA[\w+/]{20}", comment):
        raise ValueError("it has two keys on one line. Give each an entry of the list")
    return "".join(filter(str.isprintable, f"{options} {kind[0]} {body} {comment[:200]}")).strip()


def _is_whole(kind: str, body: str) -> bool:
    try:
        base64.b64decode(body, validate=True)
        key = serialization.load_ssh_public_key(f"{kind} {body}".encode())
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        return False
    if isinstance(key, RSAPublicKey) and key.key_size < MIN_RSA_BITS:
        raise ValueError(
            f"its {key.key_size} bits are too few for RSA. Make a new key with `ssh-keygen -t ed25519`"
        )
    return True
