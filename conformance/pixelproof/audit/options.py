"""What an audit was asked to do, as plain data for its workers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    target: str
    image_column: str
    prompt_column: str
    processor: str
    max_prompt_length: int
    allow_remote: bool
    max_pixels: int
    max_row_bytes: int
