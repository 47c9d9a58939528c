"""A package named `vllm`, so that a framework's own wrapper of vLLM runs over the stand-in engine.

It has the names that those wrappers import. Any other name is our limit, since we cannot tell
whether vLLM has it.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import msgspec

from pixelproof.api.errors import OUR_LIMIT, lacks
from pixelproof.simulator import vllm_arguments, vllm_engine, vllm_http
from pixelproof.simulator.packages import offer_distribution
from pixelproof.simulator.vllm_requests import SamplingParams

VERSION = "0.24.0"


class LoRARequest(msgspec.Struct):
    lora_name: str
    lora_int_id: int
    lora_path: str = ""


def _unused(*names: str) -> dict[str, type]:
    """Make classes that can be imported and patched, and not called."""

    def refuse(cls: type, *_: Any, **__: Any) -> NoReturn:
        raise lacks(f"vLLM's {cls.__name__}")

    return {name: type(name, (), {"__new__": refuse}) for name in names}


_PLATFORM = SimpleNamespace(device_type="cuda", get_device_uuid=lambda device_id=0: "GPU-0")
_MODULES: dict[str, dict[str, Any]] = {
    "vllm": {"__version__": VERSION, "SamplingParams": SamplingParams, **_unused("LLM")},
    "vllm.distributed.parallel_state": {},
    "vllm.engine.arg_utils": {"AsyncEngineArgs": vllm_arguments.AsyncEngineArgs},
    "vllm.entrypoints.cli.serve": {
        "cmd_init": lambda: [vllm_arguments.ServeCommand()],
        **_unused("run_headless"),
    },
    "vllm.entrypoints.openai.api_server": {
        "build_app": vllm_http.build_app,
        "init_app_state": vllm_http.init_app_state,
    },
    "vllm.entrypoints.openai.parser.harmony_utils": _unused("get_encoding"),
    "vllm.inputs": {"TokensPrompt": dict},
    "vllm.lora.lora_model": _unused("LoRAModel"),
    "vllm.lora.request": {"LoRARequest": LoRARequest},
    "vllm.lora.utils": _unused("get_adapter_absolute_path"),
    "vllm.lora.worker_manager": _unused("LRUCacheWorkerLoRAManager"),
    "vllm.model_executor.layers.fused_moe.layer": _unused("FusedMoE"),
    "vllm.model_executor.layers.linear": _unused("LinearBase"),
    "vllm.model_executor.layers.quantization.fp8": _unused("Fp8Config"),
    "vllm.model_executor.model_loader.utils": {
        "process_weights_after_loading": lambda model, model_config, target_device: None
    },
    "vllm.outputs": _unused("RequestOutput"),
    "vllm.platforms": {"current_platform": _PLATFORM},
    "vllm.sampling_params": {"SamplingParams": SamplingParams},
    "vllm.usage.usage_lib": {"UsageContext": SimpleNamespace(OPENAI_API_SERVER="server")},
    "vllm.utils.argparse_utils": {"FlexibleArgumentParser": vllm_arguments.FlexibleArgumentParser},
    "vllm.v1.engine.async_llm": {"AsyncLLM": vllm_engine.AsyncLLM},
}


class _Finder:
    """Finds and loads the modules. `from vllm.x import y` comes here too, if x has no y."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name.partition(".")[0] != "vllm":
            return None
        if not any(f"{module}.".startswith(f"{name}.") for module in _MODULES):
            raise ImportError(f"{OUR_LIMIT}{name}, if vLLM has it")
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's usual module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_MODULES.get(module.__name__, {}))


def install() -> None:
    """Hide any real vLLM, which needs a GPU. What has been taken from it goes on working."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "vllm"]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder())
    offer_distribution("vllm", VERSION)
