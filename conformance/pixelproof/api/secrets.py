"""Mask passwords, tokens and signed URLs before a text is shown or stored."""

import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")
MASK = "***"
# A URL that went through a path library has one slash, or a backslash. `file:` names have no
# secrets, and may contain `?` and `@`.
_SCHEME = r"(?:\b(?:https?|s?ftp|s3a?|gc?s|hf):[/\\]+|\b(?!file:)[a-z][a-z0-9+]{1,20}://)"
_PATTERNS = [
    re.compile(pattern, re.I)
    for pattern in (
        # The user and password. People paste passwords with an unescaped slash, too.
        rf"({_SCHEME})(?:[^\s/\\?]*|[^\s/\\:@]*:(?!\d+[/\\?])[^\s\"']*?)(?=@[^@/\\\s]*(?![^/\\\s]))",
        # The query. HTTP libraries also quote it after the bare path.
        rf"({_SCHEME}(?:[^\s?]*|[^\n\"'?]*(?=\?\S*=))\?|(?:url: |GET |HEAD )/[^\s?]*\?)"
        r"\S*[^\s\"'),.:;>\]}]",
        # A secret in a printed configuration or environment.
        r"((?:api_?key|access_key|secret|secret_key|password|(?:hf|hub|auth|access)_token)"
        r"(?:=|[\"']: |: (?=\S{8}))[\"']?)[^\s\"',]+",
    )
]
_PASSWORD = "secret|passw(?:or)?d"
# "key" and "token" count where their word ends: in JUDGE_KEY_1 and apiKeyId, and not in KEYBOARD.
_SECRET_WORD = re.compile(
    rf"(?i:{_PASSWORD}|credential|authorization)|(?i:(?:key|token)s?)(?![a-z])(?<![A-Z]{{2}}(?=[A-Z]))"
)
_COLUMN_SETTING = re.compile(
    r"data\.(?!api|access|secret)\w+_key"
)  # such as VERL's data.prompt_key
_NESTED = re.compile(r"([\w.-]+)[\"']?\s*:\s*(\[[^\]]*|\"[^\"]*|'[^']*|[^,{}]+)")
_SEPARATORS = re.compile(r"[\s,;\[\]\"']+")
# A shorter value may be an ordinary word, so it is masked only after its name.
_SHORTEST_SECRET, _SHORTEST_PASSWORD = 8, 6
# The fields of a Result that contain, or lead to, text from a user's data or from a framework.
_FREE_TEXT = {
    *("runs", "errors", "surfaces", "not_applicable", "findings", "message", "cause", "reference"),
    *("expected", "actual", "reason", "advice", "output", "not_run", "doubt"),
    *("audit", "jobs", "left_out", "settings", "notes", "affected", "id"),
}


def masked(text: str, given: Iterable[str] = ()) -> str:
    """Mask the secrets in a text.

    `given` are command-line words and URLs. Their secrets are found even if quoted in pieces.
    """
    return _masker(given)(text)


def without_secrets(record: T, given: Iterable[str] = ()) -> T:
    """Return a Result, or a part of one, with all its free text masked."""
    return _mapped(record, lru_cache(4096)(_masker(given)))


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_WORD.search(name)) and not _COLUMN_SETTING.fullmatch(name)


def remember(words: Iterable[str]) -> None:
    """Mask the secrets of these `key=value` words in this process, and in those that it starts."""
    for number, value in enumerate(value for word in words for value in _secret_values(word)):
        os.environ[f"PIXELPROOF_SECRET_{number}"] = value


def _masker(given: Iterable[str]) -> Callable[[str], str]:
    variables = (f"{name}={value}" for name, value in os.environ.items() if is_secret_name(name))
    known = {value: MASK for word in variables for value in _secret_values(word)}
    known |= {old: new for word in given for old, new in _secrets_in(word).items()}
    longest_first = sorted(known, key=len, reverse=True)

    def mask(text: str) -> str:
        for secret in longest_first:
            text = text.replace(secret, known[secret])
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\1{MASK}", text)
        return text

    return mask


def _secrets_in(word: str) -> dict[str, str]:
    """Map each secret piece of a URL or a `key=value` word to what is shown in its place."""
    if url := re.match(rf"\s*{_SCHEME}(?:[^/:]*:([^/]+)@)?[^?]*(\?.+)?", word, re.I | re.S):
        pieces = {url[1] and f"{url[1]}@": f"{MASK}@", url[2]: f"?{MASK}"}
        return {old: new for old, new in pieces.items() if old}
    key, _, value = word.lstrip("+~-").partition("=")
    if not value or os.path.exists(word):  # noqa: PTH110 - any length
        return {}
    if values := _secret_values(word):
        return dict.fromkeys(values, MASK)
    # The data's settings, our own options and a path such as split=train stay readable.
    is_setting = "." in key or key.isupper() or word.startswith("+")
    is_readable = key.startswith("data.") or "/" in key or not is_setting
    return {} if is_readable else {word.lstrip("+~"): f"{key}={MASK}"}


def _secret_values(word: str) -> list[str]:
    """Return the secrets in a `key=value` word. A value may be a list, or have names of its own."""
    key, _, value = word.lstrip("+~-").partition("=")
    pairs = [(key, value), *(_NESTED.findall(value) if "{" in value else ())]
    secrets = []
    for name, text in (pair for pair in pairs if is_secret_name(pair[0])):
        least = _SHORTEST_PASSWORD if re.search(_PASSWORD, name, re.I) else _SHORTEST_SECRET
        pieces = text.strip("\"' "), *_SEPARATORS.split(text)
        secrets += [piece for piece in pieces if len(piece) >= least]
    # Such as the value of SSH_KEY_PATH.
    return [text for text in secrets if not (os.path.isabs(text) and os.path.exists(text))]  # noqa: PTH110, PTH117


def _mapped(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list):
        return [_mapped(item, mask) for item in value]
    if isinstance(value, dict):
        # The first release stored the whole launch command under this key.
        if isinstance(words := value.get("overrides"), str):
            value = value | {"overrides": masked(words, re.split(r" (?=[+~\w.]+=)", words))}
        return {mask(key): _mapped(item, mask) for key, item in value.items()}
    if isinstance(value, Struct):
        names = _FREE_TEXT.intersection(value.__struct_fields__)
        return replace(value, **{name: _mapped(getattr(value, name), mask) for name in names})
    return value
