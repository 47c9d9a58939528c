"""On Windows, the SFT trainer cannot save a second checkpoint into the same folder.

It moves the tracker file into place with `os.rename`, which replaces no file there.

Versions: verl 0.9.1, on Windows only
Expected: A tracker file that names step 2.
Actual:   FileExistsError: [WinError 183]...
"""

import tempfile
from pathlib import Path
from unittest import mock

from verl.utils.checkpoint.checkpoint_handler import CheckpointHandler


def test_a_second_checkpoint_is_saved(tmp_path):
    engine, loader = mock.Mock(), mock.Mock()
    engine.get_data_parallel_rank.return_value = 0
    loader.state_dict.return_value = {}

    with mock.patch.multiple("torch.distributed", get_rank=lambda: 0, barrier=lambda: None):
        handler = CheckpointHandler(engine, loader, default_local_dir=str(tmp_path))
        handler.save_checkpoint(step=1)
        handler.save_checkpoint(step=2)

    tracker = tmp_path / "latest_checkpointed_iteration.txt"
    assert tracker.read_text(encoding="utf-8") == "2"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_second_checkpoint_is_saved(Path(folder))
