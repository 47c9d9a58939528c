"""Tell a reference that may lead to another machine from a local one."""

import re
import sys

_LOCAL_URI = re.compile(r"file:(?:///(?![/\\])|//localhost/|//[a-z]:|/(?![/\\]))", re.I)
# Libraries take a known scheme with any number of slashes. A single letter is a drive.
_URL = re.compile(
    r"(?:https?|s?ftp|s3a?|gc?s|hf|hdfs|abfss?|az|oss|rtsp):|[a-z][a-z0-9+.-]+://", re.I
)
_SHARE = re.compile(r"(?:file:[/\\]*)?[/\\]{2}(?![?.]\\[a-z]:)", re.I)
REFUSAL = "pixelproof keeps the audit offline without --allow-remote"


def refuse_remote(host: str) -> None:
    raise PermissionError(REFUSAL)


def allow_remote(host: str) -> None:
    """Let the call go on."""


def is_remote(reference: str) -> bool:
    """Whether a reference may lead to another machine, however it is written."""
    if reference.startswith("data:"):
        return False
    # A URL parser drops tabs and line ends, and fsspec follows each link of a chain.
    links = re.sub(r"[\t\r\n]", "", reference).split("::")
    return any(_is_remote_link(link.strip()) for link in links)


def _is_remote_link(link: str) -> bool:
    if _LOCAL_URI.match(link):
        return False
    # Elsewhere than on Windows, //a/b is the local /a/b.
    is_share = _SHARE.match(link) and (sys.platform == "win32" or link.lower().startswith("file:"))
    return bool(is_share or _URL.match(link))
