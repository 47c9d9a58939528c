"""server.py ADDRESS PROGRAM: import the libraries, and fork for each client until our input ends."""

import fcntl
import gc
import importlib
import json
import multiprocessing
import os
import pickle
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
from contextlib import suppress

# Not `datasets`, which keeps its cache where the variables pointed as it was imported.
LIBRARIES = """
    aiohttp accelerate av diffusers fastapi httpx hydra jinja2 msgspec networkx numpy pandas peft
    PIL.Image psutil pyarrow.dataset pyarrow.parquet ray requests tensordict timm torch
    torch._dynamo torch._inductor.compile_fx torch._inductor.lowering torch.utils.tensorboard
    torch.distributed.checkpoint.state_dict torch.distributed.fsdp torch.nested._internal.ops
    torch.testing._internal.distributed.multi_threaded_pg torchdata.stateful_dataloader torchvision
    transformers.generation.utils transformers.models.auto.modeling_auto
    transformers.models.auto.processing_auto uvicorn wandb zmq.asyncio
""".split()  # noqa: SIM905
MODELS = ("clip", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5")


def import_libraries():
    gc.disable()
    parts = (f"transformers.models.{m}.{p}_{m}" for m in MODELS for p in ("modeling", "processing"))
    for name in (*LIBRARIES, *parts):
        with suppress(Exception):  # a worker that needs it meets the error again
            importlib.import_module(name)
    with suppress(Exception):
        list(sys.modules["transformers"].MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.keys())
    gc.freeze()
    gc.enable()


def become(request, files, program):
    """Do what `python -c` would do in the client's process."""
    (code, *arguments), variables, folder, numbers = request
    os.setsid()
    copies = [fcntl.fcntl(file, fcntl.F_DUPFD, 256) for file in files]
    for file in files:
        os.close(file)
    for copy, number in zip(copies, numbers, strict=True):
        os.dup2(copy, number)
        os.close(copy)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    sys.argv[:] = ["-c", *arguments]
    sys.path[:1] = variables.get("PYTHONPATH", "").split(os.pathsep)
    del sys.modules["__main__"].__file__  # or multiprocessing would run this file again
    importlib.invalidate_caches()
    multiprocessing.set_executable(program)  # so that the jobs' fork server starts at once too
    try:
        exec(code, {"__name__": "__main__"})
    except SystemExit as error:
        os._exit(error.code if isinstance(error.code, int) else bool(error.code))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def supervise(connection, program):
    """Run a client's code. Kill it if the client ends first, and else pass on its exit code."""
    message, files, _, _ = socket.recv_fds(connection, 2**20, 256)
    if not (pid := os.fork()):
        connection.close()
        become(pickle.loads(message), files, program)
    for file in files:
        os.close(file)

    def kill_after(wait):
        with suppress(OSError):
            wait()
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)

    # A thread, since Pythons that are built for old kernels have no `os.pidfd_open` to select on.
    threading.Thread(target=kill_after, args=[lambda: connection.recv(1)], daemon=True).start()
    kill_after(lambda: os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT))
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        connection.send(str(code).encode())


def serve(address, program):
    answer = os.dup(1)
    os.dup2(2, 1)  # libraries print as they are imported
    import_libraries()
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(address)
    listener.listen()
    with os.fdopen(answer, "w", encoding="utf-8") as file:
        print(json.dumps([name for name in sys.modules if "." not in name]), file=file)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while 0 not in select.select([0, listener], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                try:
                    supervise(connection, program)
                finally:
                    os._exit(0)
    os._exit(0)


serve(*sys.argv[1:])
