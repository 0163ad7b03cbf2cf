"""Secrets that are made at run time, so that the repository holds none."""

import base64
import random
import string
import textwrap


def token(seed, length=32):
    chance = random.Random(seed)
    return "q7V" + "".join(chance.choices(string.ascii_letters + string.digits, k=length - 3))


def private_key(seed, size=1191):
    """The PEM text, and the lines of its body."""
    lines = textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(size)).decode(), 64)
    kind = "RSA PRIVATE KEY"
    return "\n".join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----", ""]), lines
