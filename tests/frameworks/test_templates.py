"""Our chat templates refuse and omit what the real ones do. TRL's package has copies of those."""

from importlib.resources import files

import pytest

from pixelproof.processors.chat import FRAMED_IMAGE, FRAMED_VIDEO
from pixelproof.processors.qwen import QWEN2_5_VL, QWEN3_VL, SMALL_QWEN3_5

pytestmark = pytest.mark.on("trl", "==1.20.0")
OURS = {"qwen2_5_vl": QWEN2_5_VL, "qwen3_vl": QWEN3_VL, "qwen3_5_nothink": SMALL_QWEN3_5}
TEXT = {"type": "text", "text": "Look."}
PARTS = {"": [TEXT], "image": [TEXT, {"type": "image"}], "clip": [{"type": "video"}, TEXT]}
CHATS = [
    "user:image",
    "user:clip",
    "system",
    "assistant",
    "system user:image",
    "system:image user",
    "system:clip user",
    "user system",
    "user assistant:image user:image",
    "user assistant:clip user",
    "user:image assistant tool:image",
]


def media_written(template, chat):
    from jinja2 import TemplateError
    from transformers.utils.chat_template_utils import render_jinja_template

    turns = (word.partition(":") for word in chat.split())
    messages = [{"role": role, "content": PARTS[part]} for role, _, part in turns]
    try:
        [text], _ = render_jinja_template([messages], chat_template=template)
    except TemplateError:
        return "refused"
    return text.count(FRAMED_IMAGE), text.count(FRAMED_VIDEO)


@pytest.mark.parametrize("chat", CHATS)
@pytest.mark.parametrize("name", OURS)
def test_a_template_writes_the_placeholders_that_the_real_one_does(name, chat):
    real = (files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")
    ours = OURS[name].files()["chat_template.jinja"]
    assert media_written(ours, chat) == media_written(real, chat)
