"""vLLM's chat API. A reply has token ids and log-probs only if the request asks for them."""

import sys
from typing import Any
from uuid import uuid4

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from PIL import Image

from pixelproof.api.scenario import MARK
from pixelproof.api.tensors import Request, Turn
from pixelproof.processors.chat import TOOLS_PROMPT, decode, encode_prompt
from pixelproof.simulator.answers import SCRIPT
from pixelproof.simulator.engine_loaders import loader_of
from pixelproof.simulator.vllm_engine import AsyncLLM, output_of
from pixelproof.simulator.vllm_requests import SamplingParams

_SETTINGS = ("temperature", "top_p", "top_k", "n")


def build_app(args: Any, supported_tasks: Any = None, model_config: Any = None) -> FastAPI:
    app = FastAPI(openapi_url=None)

    async def chat_completions(body: dict[str, Any]) -> JSONResponse:
        engine = app.state.engine_client
        served = engine.arguments.served_model_name or engine.arguments.model
        if body.get("model") not in (None, "", served):
            return _refusal(404, f"The model `{body['model']}` does not exist.")
        try:
            return JSONResponse(await _reply(engine, body))
        except (OSError, ValueError) as error:  # of Pillow, and of vLLM
            return _refusal(400, f"cannot read an image or a setting: {error}")

    app.post("/v1/chat/completions")(chat_completions)
    return app


async def init_app_state(
    engine_client: AsyncLLM, state: Any, args: Any, supported_tasks: Any = None
) -> None:
    state.engine_client = engine_client


def _refusal(status: int, message: str) -> JSONResponse:
    print(message, file=sys.stderr)
    return JSONResponse({"error": {"message": message, "code": status}}, status)


async def _reply(engine: AsyncLLM, body: dict[str, Any]) -> dict[str, Any]:
    settings = SamplingParams(
        max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        logprobs=0 if body.get("logprobs") else None,
        **{name: body[name] for name in _SETTINGS if body.get(name) is not None},
    )
    request = _request_in(body, engine)
    [output] = output_of(await engine.answer(request, uuid4().hex), settings).outputs
    processor, ids = SCRIPT.processor, output.token_ids
    prompt = encode_prompt(
        request.turns, (processor.count_tokens(image.size) for image in request.images)
    )
    log_probs = [
        {"logprob": next(iter(logprob.values())).logprob} for logprob in output.logprobs or ()
    ]
    has_ids = body.get("return_token_ids")
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": decode(ids).removesuffix("<|im_end|>")},
        "finish_reason": output.finish_reason,
        "logprobs": {"content": log_probs} if log_probs else None,
        "token_ids": ids if has_ids else None,
    }
    return {"choices": [choice], "prompt_token_ids": prompt if has_ids else None}


def _request_in(body: dict[str, Any], engine: AsyncLLM) -> Request:
    turns, images = list[Turn](), list[Image.Image]()
    if body.get("tools"):
        turns.append(Turn("system", TOOLS_PROMPT))
    for message in body["messages"]:
        content = message["content"]
        parts: list[Any] = [{"text": content}] if isinstance(content, str) else content
        urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
        is_local = any(url.lower().startswith("file:") for url in urls)
        if is_local and not engine.arguments.allowed_local_media_path:
            raise ValueError("Cannot load local files without `--allowed-local-media-path`.")
        images += map(loader_of(), urls)
        turns.append(Turn(message["role"], "".join(part.get("text", MARK) for part in parts)))
    options = engine.arguments.mm_processor_kwargs | (body.get("mm_processor_kwargs") or {})
    return Request(tuple(turns), tuple(images), options=options)
