"""VERL's view of the GPU: its platform is the CPU, and its attention kernels are plain PyTorch."""

import os
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch

from pixelproof.simulator import actors, flash_attention


class _Device(str):
    """The name `cpu`. VERL also formats a device as an index, as in f"cpu:{device}"."""

    def __format__(self, _: str) -> str:
        return "0"


def _set_platform() -> None:
    from verl.plugin.platform import platform_cuda, platform_manager

    class Cpu(platform_cuda.PlatformCUDA):  # type: ignore[misc]
        device_name, device_module = "cpu", torch.cpu

        def current_device(self) -> Any:
            return _Device("cpu")

        def set_allocator_settings(self, settings: str) -> None:
            pass

    platform_manager.set_platform(Cpu())
    os.environ["VERL_ENGINE_DEVICE"] = "cuda"  # the engines are registered under that name


def _register_engine() -> None:
    from verl.workers.engine import EngineRegistry, FSDPEngineWithLMHead

    EngineRegistry.register("language_model", ["fsdp", "fsdp2"], "cpu")(FSDPEngineWithLMHead)


def install() -> None:
    flash_attention.install()
    if find_spec("verl.plugin") and find_spec("verl.plugin.platform"):  # from 0.9
        _set_platform()
    else:
        torch.cpu.current_device = lambda: _Device("cpu")
        # 0.7 computes in bfloat16 whatever its settings say, and log-probs are compared in float32.
        torch.autocast = partial(torch.autocast, enabled=False)
        _register_engine()
    from verl.utils import device

    device.is_support_ipc = lambda: True  # as on a GPU; the other way leaves files in /dev/shm
    device.get_resource_name = lambda: "GPU"  # without CUDA, 0.8 asks Ray for an NPU
    from verl.models.transformers import qwen2_vl
    from verl.utils import ulysses

    actors.keep_for_each_rank(ulysses, ["_ULYSSES_SEQUENCE_PARALLEL_GROUP"])
    # Qwen2.5-VL's attention casts to bfloat16 here, and log-probs are compared in float32.
    qwen2_vl.fa_peft_integration_check = lambda *tensors, **_: tensors
