import textwrap
import time

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from hypothesis import given
from hypothesis import strategies as st

from rackwright.extras.authorized_keys import MARK, bodies_in, with_keys
from rackwright.ssh_keys import MAX_CHARACTERS, key_lines
from tests.fuzzing import fuzz


def public(pair):
    return pair.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()


def private(form):
    return PAIR.private_bytes(forms.Encoding.PEM, form, forms.NoEncryption()).decode()


PAIR = rsa.generate_private_key(65537, 2048)
RSA, ED, EC = map(
    public, (PAIR, ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1()))
)
WRAPPED = "\n".join(textwrap.wrap(RSA.split()[1], 64))
PEM = PAIR.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo).decode()
PUTTY = f'---- BEGIN SSH2 PUBLIC KEY ----\nComment: "laptop"\n{WRAPPED}\n---- END SSH2 PUBLIC KEY ----\n'
LIMITED = f'restrict,command="rsync --server \\"a b\\"",from="*.invalid" {ED}'

PASTED = {
    "from Windows": (f"\ufeff{ED} José@pc\r\n", [f"{ED} José@pc"]),
    "from PowerShell": (f"{ED} a\r\n".encode("utf-16").decode(errors="surrogateescape"), [f"{ED} a"]),
    "from a chat": (f"  {ED}\u200b".replace("9 A", "9\u00a0A", 1), [ED]),
    "wrapped by mail": (f"ssh-rsa\n{WRAPPED} me@pc", [f"{RSA} me@pc"]),
    "folded by YAML": (f"ssh-rsa {' '.join(WRAPPED.split())}", [RSA]),
    "a whole file": (f"# old\n# {RSA}\n\n{ED} a\n{EC} b\n", [f"{ED} a", f"{EC} b"]),
    "from PuTTY": (PUTTY, [f"{RSA} laptop"]),
    "from PuTTY, folded": (" ".join(PUTTY.split()), [f"{RSA} laptop"]),
    "PEM": (PEM, [RSA]),
    "with options": (LIMITED, [LIMITED]),
    "with an escape code": (f"{ED} a\x1b[2J", [f"{ED} a[2J"]),
    "nothing": ("", []),
}
REFUSED = {
    "OpenSSH's private": (private(forms.PrivateFormat.OpenSSH), "private key"),
    "PKCS8's private": (private(forms.PrivateFormat.PKCS8), "private key"),
    "private, with no heading": (private(forms.PrivateFormat.OpenSSH).split("-----")[2], "private key"),
    "private, after a public": (f"{ED}\n{private(forms.PrivateFormat.TraditionalOpenSSL)}", "private key"),
    "PuTTY's private": (f"PuTTY-User-Key-File-3: ssh-rsa\n{WRAPPED}", "private key"),
    "cut short": (RSA[:-12], "cut short"),
    "of another kind": (ED.replace("ed25519", "rsa", 1), "damaged"),
    "no kind": (ED.split()[1], "no SSH public key"),
    "two on a line": (f"{ED} a {EC} b", "two keys"),
    "a misspelt option": (f'form="*.invalid" {ED}', "no option"),
    "a file's name": ("~/.ssh/id_ed25519.pub", "lookup"),
    "weak": (public(rsa.generate_private_key(65537, 1024)), "1024 bits"),
}


@pytest.mark.parametrize(("text", "lines"), PASTED.values(), ids=PASTED)
def test_a_key_is_read_as_people_paste_it(text, lines):
    assert key_lines(text) == lines


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_would_not_work_is_refused_and_not_quoted(text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        key_lines(text)
    assert not any(word in str(refusal.value) for word in text.split() if len(word) > 20)


def test_own_lines_stay_to_the_byte_while_ours_come_and_go():
    own = f"# mine\r\n{RSA} \udce9\r\n\n"
    text = with_keys(own, [ED, EC, f"{ED} again"])
    assert text == f"{own}{ED} again{MARK}\n{EC}{MARK}\n"
    assert with_keys(text + "# later\n", [EC, f"{ED} again"]) == text + "# later\n"
    assert with_keys(text, []) == own


def test_a_last_line_with_no_end_is_not_run_into():
    assert with_keys(RSA, [ED]) == f"{RSA}\n{ED}{MARK}\n"


def test_a_key_that_its_owner_has_limited_is_not_given_freely_beside_it():
    assert with_keys(f"{LIMITED}\n", [ED]) == f"{LIMITED}\n"
    assert with_keys(f"# {ED}\n", [ED]) == f"# {ED}\n{ED}{MARK}\n"


@pytest.mark.parametrize("piece", ["-", "ssh-", "-----BEGIN PUBLIC KEY-----", "a\n", " "])
def test_the_longest_nonsense_takes_no_time(piece):
    started, text = time.process_time(), (piece * MAX_CHARACTERS)[: MAX_CHARACTERS - 1] + "!"
    with pytest.raises(ValueError, match="no SSH public key"):
        key_lines(text)
    assert bodies_in(text * 10) == set()
    assert time.process_time() - started < 3


PIECES = [ED, EC, RSA, PUTTY, PEM, LIMITED, MARK, *ED.split(), *PUTTY.splitlines(), *'\n\r\t #",=\0\udce9']
JUMBLE = st.lists(st.sampled_from([*PIECES, "\n", "\n", " "]) | st.text(max_size=4), max_size=8).map("".join)


@fuzz(200)
@given(JUMBLE)
def test_any_text_gives_lines_that_sshd_takes_or_is_refused(text):
    try:
        lines = key_lines(text)
    except ValueError as refusal:
        assert type(refusal) is ValueError and ED.split()[1] not in str(refusal)  # noqa: PT017, PT018
        return
    for line in lines:
        assert line.isprintable()
        assert key_lines(line) == [line]
        (body,) = bodies_in(line)
        assert body in line.split()


@fuzz(200)
@given(JUMBLE, st.lists(st.sampled_from([ED, EC, f"{RSA} a", LIMITED]), max_size=3))
def test_any_file_keeps_its_owners_keys_and_settles_at_once(text, keys):
    changed, own = with_keys(text, keys), bodies_in(with_keys(text, []))
    assert bodies_in(changed) == own | bodies_in("\n".join(keys))
    assert with_keys(changed, keys) == changed
    assert bodies_in(with_keys(changed, [])) == own
