"""Keeps Windows CPython away from three calls that abort the process under Wine 8."""

import _winapi
import ctypes
import os
import sys


def parent_id():
    """os.getppid takes a process snapshot; the basic process record has the same number."""
    record = (ctypes.c_size_t * 6)()
    query = ctypes.WinDLL("ntdll").NtQueryInformationProcess
    query(ctypes.c_void_p(-1), 0, record, ctypes.sizeof(record), None)
    return record[5]


os.getppid = parent_id
sys.modules["_wmi"] = None  # the platform module falls back without it
del _winapi.CopyFile2  # and so does shutil.copy2
