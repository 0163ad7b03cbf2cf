"""What a command wants to reach, in the one spelling by which it is judged."""

from __future__ import annotations

import re
import socket
from contextlib import suppress
from ipaddress import IPv6Address
from typing import NamedTuple


class Destination(NamedTuple):
    host: str  # in lower case; an address in its usual form
    port: int

    @property
    def is_local(self) -> bool:
        return bool(re.fullmatch(r"(.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1?", self.host))

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        """As questions and rules name it. A yes for a web site covers its host, and any other only its port."""
        if self.is_local:
            return f"localhost:{self.port}"
        return self.authority.removesuffix(f":{self.port}") if self.port in (80, 443) else self.authority


def destination_of(host: str, port: int) -> Destination:
    """Raises `ValueError`. A client writes a name in ASCII."""
    host = host.lower().rstrip(".")
    if ":" in host:
        address = IPv6Address(host.partition("%")[0])
        host = str(address.ipv4_mapped or address)
    elif not re.fullmatch(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
        raise ValueError("no host's name")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 and 2130706433 are addresses too
    if not 0 < port < 1 << 16:
        raise ValueError("no port")
    return Destination(host, port)
