"""vLLM's command line, as far as the trainers use it."""

import argparse
import json
from dataclasses import dataclass, field, fields
from types import SimpleNamespace
from typing import Any, NoReturn

from pixelproof.api.errors import lacks

# Flags of vLLM 0.24 that change nothing about a request's images.
_WITHOUT_EFFECT = """
    chat-template compilation-config disable-log-stats distributed-executor-backend
    enable-auto-tool-choice enable-chunked-prefill enable-prefix-caching enforce-eager
    fully-sharded-loras hf-overrides logprobs-mode max-logprobs max-lora-rank max-loras
    max-num-batched-tokens max-num-seqs mm-processor-cache-gb override-generation-config
    reasoning-parser scheduling-policy seed tool-call-parser trust-remote-code
""".split()  # noqa: SIM905
_TYPES = ("auto", "bfloat16", "float", "float16", "float32", "half")


class FlexibleArgumentParser(argparse.ArgumentParser):
    """Takes a flag with underscores or with hyphens."""

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = [word.replace("_", "-") if word.startswith("--") else word for word in args]
        known, others = self.parse_known_args(words, namespace)
        if others:
            raise lacks(f"vLLM's flag {others[0]}, if there is one")
        return known

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"vllm serve: {message}")


class ServeCommand:
    name, cmd = "serve", None

    def subparser_init(self, subparsers: Any) -> Any:
        parser = subparsers.add_parser(self.name, allow_abbrev=False)
        add = parser.add_argument
        add("model_tag")
        add("--dtype", choices=_TYPES)
        add("--load-format", default="auto")
        add("--max-model-len", type=int)
        add("--tensor-parallel-size", type=int, default=1)
        add("--gpu-memory-utilization", type=float, default=0.9)
        add("--enable-sleep-mode", action="store_true")
        add("--enable-lora", action="store_true")
        add("--worker-extension-cls", default="")
        add("--served-model-name", default="")
        add("--allowed-local-media-path", default="")
        add("--limit-mm-per-prompt", type=json.loads, default={})
        add("--mm-processor-kwargs", type=json.loads, default={})
        for flag in _WITHOUT_EFFECT:
            add(f"--{flag}", nargs="?")
        return parser

    def validate(self, args: argparse.Namespace) -> None:
        if not 0 < args.gpu_memory_utilization <= 1:
            raise ValueError(f"vLLM refuses gpu_memory_utilization={args.gpu_memory_utilization}")


@dataclass
class AsyncEngineArgs:
    model: str = ""
    load_format: str = "auto"
    max_model_len: int | None = None
    tensor_parallel_size: int = 1
    enable_sleep_mode: bool = False
    enable_lora: bool = False
    worker_extension_cls: str = ""
    served_model_name: str = ""
    allowed_local_media_path: str = ""
    limit_mm_per_prompt: dict[str, int] = field(default_factory=dict)
    mm_processor_kwargs: dict[str, Any] = field(default_factory=dict)
    enable_log_requests: bool = False
    disable_log_stats: bool = False

    @classmethod
    def from_cli_args(cls, args: argparse.Namespace) -> "AsyncEngineArgs":
        return cls(
            **{field.name: vars(args)[field.name] for field in fields(cls) if field.name in args}
        )

    def create_engine_config(self, usage_context: Any = None, headless: bool = False) -> Any:
        return SimpleNamespace(
            arguments=self,
            model_config=SimpleNamespace(model=self.model, max_model_len=self.max_model_len),
            parallel_config=SimpleNamespace(tensor_parallel_size=self.tensor_parallel_size),
            speculative_config=None,
            quant_config=None,
        )
