"""Drive letters, which only Windows can show."""

import pytest

from tests.faults.agentlightning import CORRECT
from tests.frameworks.fixes import decode_uris_by
from tests.support import run

pytestmark = pytest.mark.on("agentlightning", "==1.0.2", platform="win32")
LOADER = ("-k", "load-image and (sweep_names or test_case)", "--timeout", "120")


def test_the_correct_fix_passes_every_required_form(tmp_path, target):
    decode_uris_by(tmp_path, CORRECT)
    ran = run(tmp_path, *LOADER, "--strict", target=target)
    assert ran.code == 0, ran
    assert ran.run["images_checked"] > 100


def test_a_fix_that_serves_on_linux_leaves_the_drive_defect(tmp_path, target):
    decode_uris_by(tmp_path, "unquote(urlsplit(url).path)")
    ran = run(tmp_path, *LOADER, target=target)
    assert (ran.code, ran.known) == (0, {"agl-uri-drive"}), ran
