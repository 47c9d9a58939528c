"""What a Windows code page does to a manifest, shown on Linux.

The C locale refuses all text that is not ASCII. cp1252 garbles most of it, so that the failure
comes later, in whichever loader opens the garbled name.
"""

import pytest

from tests.support import run, write

C_LOCALE_AS_CP1252 = """
import encodings.aliases
encodings.aliases.aliases["ansi_x3.4_1968"] = "cp1252"
"""


@pytest.mark.on("unirl", platform="linux")
def test_a_garbled_name_is_a_known_defect_on_every_surface(tmp_path, target):
    write(tmp_path / "copy" / "sitecustomize.py", C_LOCALE_AS_CP1252)
    ran = run(tmp_path, "-k", "sweep_data_files", target=target)
    assert (ran.code, ran.known) == (0, {"unirl-manifest-encoding"}), ran
    assert any("No such file" in each["actual"] for each in ran.findings("known")), ran
