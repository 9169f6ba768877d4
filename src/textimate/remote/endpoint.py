"""Where text is sent, and with which key. There is no default: the user names the server."""

from __future__ import annotations

import ipaddress
import os
import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal
from urllib.parse import urlsplit

from textimate.core.errors import TextimateError, check_choice

Api = Literal["openai", "anthropic"]

_PROVIDER_KEYS = {"api.openai.com": "OPENAI_API_KEY", "api.anthropic.com": "ANTHROPIC_API_KEY"}


@dataclass(frozen=True)
class Endpoint:
    """A server. A plain address does as well wherever these defaults suit.

    api: the protocol. By default "anthropic" for api.anthropic.com, and "openai" for any other host.
    key_env: the environment variable that holds the key. By default OPENAI_API_KEY and ANTHROPIC_API_KEY
        go to their own provider's host, and any other host gets no key.
    """

    url: str
    _: KW_ONLY
    api: Api | None = None
    key_env: str | None = None

    def __post_init__(self) -> None:
        # No message repeats the address or the variable's name: a key may have been pasted into either.
        try:
            parts = urlsplit(str(self.url))
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s\\]", self.url) or not self.url.isprintable():
            raise TextimateError("The server's address must look like http://localhost:8080/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise TextimateError(
                "The server's address must hold no password or query. Put a key in an environment "
                "variable, and name that with key_env (--key-env)."
            )
        if self.key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_env):
            raise TextimateError(
                "key_env (--key-env) takes the name of an environment variable, in capitals, "
                "and not the key itself."
            )
        check_choice("api", self.protocol, Api)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def protocol(self) -> Api:
        return self.api or ("anthropic" if self.host == "api.anthropic.com" else "openai")

    @property
    def base(self) -> str:
        """The address as the SDK wants it: Anthropic's adds /v1 itself."""
        base = self.url.rstrip("/")
        return base.removesuffix("/v1") if self.protocol == "anthropic" else base

    @property
    def is_provider(self) -> bool:
        return self.host in _PROVIDER_KEYS and urlsplit(self.url).scheme == "https"

    @property
    def is_local(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host == "localhost"
        return address.is_loopback or address.is_unspecified

    def key(self) -> str | None:
        variable = self.key_env or (_PROVIDER_KEYS[self.host] if self.is_provider else None)
        if variable is None:
            return None
        key = os.environ.get(variable, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            raise TextimateError(
                f"{self.host} needs a key, but the environment variable {variable} holds none."
            )
        return key


def as_endpoint(base_url: str | Endpoint | None) -> Endpoint:
    if not base_url:
        raise TextimateError(
            "No server is named, and there is no default one, so nothing was sent. Give base_url "
            "(--base-url), such as http://localhost:8080/v1. A saved measure never holds its server: "
            "name it again with set_params(base_url=...), or give a saved coder to textimate extract."
        )
    return base_url if isinstance(base_url, Endpoint) else Endpoint(str(base_url))
