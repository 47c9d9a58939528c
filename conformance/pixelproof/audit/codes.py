"""The stable code of each cause, and what `--accept CODE` does with it."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cache

from msgspec.structs import replace

from pixelproof.api.audit_result import AffectedRow

ACCEPTABLE = ("lost", "wrong", "unchecked")  # nobody intends a job that stops or crashes
# Each code, with the wordings of its cause. A code never changes; the first match counts.
CODES: dict[str, tuple[str, ...]] = {
    # The files
    "not-json": ("the line is not UTF-8 JSON",),
    "byte-order-mark": ("the file starts with a byte order mark",),
    "json-array": ("the file is one JSON array*",),
    "file-unreadable": ("the framework cannot load the file",),
    "folder-refused": ("the framework does not take this folder*",),
    "files-clash": ("these files load apart*",),
    "rows-clash": ("these rows load apart*",),
    "batch-clash": ("* cannot share a batch*",),
    "repeated-id": ("an id is used twice",),
    "too-few-rows": ("fewer rows are left*",),
    "no-validation-row": ("no validation row is left",),
    # The form of a row
    "not-messages": ("* needs a list of {role, content}", "a message of * has no *"),
    "not-a-list": ("the * are not a list", "* is *, not a list"),
    "row-format": (
        "the row is not in the framework's format",
        "* UniRL needs a dict",
        "* needs exactly modality, role and uri",
        "RL takes no *",
    ),
    "no-prompt": ("the row has no prompt",),
    "no-answer": ("the conversation has no answer*",),
    "marks-mismatch": ("the <*> marks do not match*", "the text has an <image> mark*"),
    "mark-in-part": ("a mark is in a content part*",),
    "placeholder-in-text": ("the text contains the model's own placeholder*",),
    "placeholder-missing": ("the chat template writes no placeholder*",),
    "image-form": (
        "images given as * are not read",
        "an image is an image_url part*",
        "an image is not an image_url part",
        "an image is a plain string*",
        "an image is a bare path*",
        "an image is bare base64",
        "an image has the key path*",
    ),
    "unread-column": ("the column * has an image that the framework does not read",),
    # Images and clips
    "file-missing": ("* file is missing*", "a reference names a folder", "an entry has no image"),
    "file-forbidden": ("an image file may not be read",),
    "url-failed": ("a URL cannot be fetched",),
    "image-corrupt": (
        "an image is corrupt*",
        "an image is only a Git LFS pointer",
        "an image is a web page",
        "an image is a video",
    ),
    "image-format": ("Pillow cannot read *",),
    "video-corrupt": ("a video is corrupt*",),
    "video-short": ("a video is shorter than its header says",),
    "no-decoder": ("no video decoder is installed*",),
    "exif-ignored": ("the EXIF rotation is ignored",),
    "levels-clipped": ("16-bit levels are clipped*",),
    "image-blank": ("the image arrives blank",),
    "content-vanishes": ("a part of the image vanishes*",),
    "transparency-exposed": ("transparency exposes*",),
    "image-enlarged": ("the processor enlarges an image*",),
    "clip-positions": ("a clip's temporal positions*",),
    # The job
    "over-limit": ("the prompt is really over the limit",),
    "token-budget": ("the longest row does not fit*",),
    "model-refused": ("VERL can read no image with this model*",),
    "tools-counted": ("the length filter counts tools*",),
    "tools-not-offered": ("the job has tools*",),
    "left-out-by-class": ("your dataset class leaves the row out",),
    "job-raises": ("the job raises *", "your dataset class cannot open the file"),
    "agent-loop-raises": ("the agent loop raises *",),
    "reward-raises": ("the reward raises *",),
    "no-score": ("the reward returns None",),
    "score-not-finite": ("the reward returns no finite number",),
    # What no flaw of the row explains
    "row-dropped": ("the framework drops the row*",),
    "framework-raises": ("the framework raises an exception*",),
    "framework-hangs": ("the framework hangs*",),
    "image-lost": ("the row arrives without an image*",),
    "image-added": ("the row arrives with an image that it does not name*",),
    "wrong-image": ("the row arrives with another image*",),
    "image-changed": ("the image arrives changed*",),
    "text-changed": ("the row arrives with another text*",),
    "row-repeated": ("the row arrives more than once*",),
    # Why a row is unchecked
    "over-limit-by-bytes": ("the prompt is over the limit when the stand-in*",),
    "too-large": ("the row is over --max-*", "an image has more pixels than*"),
    "remote": ("a remote image*", "another column has a remote file*"),
    "other-media": ("the row* has *audio*", "the row contains video or audio"),
    "not-a-file": ("an image is a device or a pipe", "an image is no URL*"),
    "plain-prompt": ("a prompt as plain text*",),
    "package-missing": ("not run: *", "the row arrives, but we cannot decode*"),
    "needs-network": ("the reward or the agent loop needs the network*",),
    "needs-model": ("the reward comes from a model*",),
    "needs-tool": ("the agent loop calls a tool*",),
    "needs-files": ("your code changes files*",),
    "class-not-compared": ("your dataset class *",),
    "not-rehearsed": ("the job cannot be rehearsed*", "the job ended before*"),
    "our-error": ("pixelproof cannot check the row*",),
}
_LONGEST = 6  # words in a code that is made from a cause


@cache
def code_of(cause: str) -> str:
    """A known defect's id is its own code. A reason that a target gives is cut to its start."""
    for code, wordings in CODES.items():
        if any(fnmatchcase(cause, wording) for wording in wordings):
            return code
    return "-".join(re.findall(r"[\w-]+", cause.lower())[:_LONGEST])


def with_code(row: AffectedRow, accepted: Collection[str]) -> AffectedRow:
    code = code_of(row.cause)
    return replace(row, code=code, accepted=code in accepted and row.effect in ACCEPTABLE)
