"""What a server's error means for the run: try again, give up on one text, or stop."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

_LONGEST_WAIT_SECONDS = 600
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_(error|hard_limit|not_active)", re.I)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too (long|large)|maximum (input |model )?length|max_tokens_per_request",
    re.I,
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt", re.I)
_SETTING = re.compile(
    r"temperature|max_(completion_)?tokens|response_format|output_config|schema|grammar|model_not_found"
    r"|invalid model|(unknown|unsupported|unrecognized)[ _](parameter|value|request argument)",
    re.I,
)


@dataclass(frozen=True)
class Fault:
    kind: Literal["passing", "unreachable", "failed", "too_long", "refused", "renamed", "fatal", "unsent"]
    message: str
    wait: float | None = None
    """The seconds that the server asked for."""


def fault_of(code: int, body: str, said: str, headers: Mapping[str, str]) -> Fault:
    """`said` is the server's own message, with any key taken out."""
    message = f"The server answered {code}: {said.rstrip('.')}."
    if code == 402 or _NO_CREDIT.search(body):
        return Fault("fatal", f"{message} The account has no credit (insufficient_quota). Add some.")
    if code in (401, 403):
        return Fault(
            "fatal",
            f"{message} It did not accept the key. Only OpenAI's and Anthropic's own hosts are sent a key "
            "unasked: for another, name its environment variable with key_env (--key-env).",
        )
    if code in (404, 405, 501) or code < 400:
        return Fault(
            "fatal",
            f"{message} Check the model's name, and the address, which ends in /v1 for most servers. "
            "Redirects are not followed.",
        )
    if code == 413 or (code in (400, 422, 500) and _TOO_LONG.search(body)):
        return Fault("too_long", message)
    if code in (408, 409, 429) or code >= 500:
        wait = _asked_wait(headers)
        if wait is not None and wait > _LONGEST_WAIT_SECONDS:
            return Fault("fatal", f"{message} It asks for a wait of {wait / 60:,.0f} minutes.")
        return Fault("passing", message, wait)
    if _FILTERED.search(body):
        return Fault("refused", message)
    if "max_tokens" in body and "max_completion_tokens" in body:
        return Fault("renamed", message)
    if "temperature" in body:
        mend = "If the model takes none, use Generation(temperature=None), or --set temperature=none."
        return Fault("fatal", f"{message} {mend}")
    if _SETTING.search(body):
        return Fault("fatal", f"{message} Change that setting.")
    return Fault("failed", message)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    after = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    return None
