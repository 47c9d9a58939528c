"""The audit of a VERL job with code of its own: a dataset class, tools, a reward."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.audits import auditor
from tests.frameworks.user_data import picture, save, task
from tests.support import edit_copy, write

pytestmark = pytest.mark.on("verl", ">=0.8", platform="linux")
ROLLOUT = "actor_rollout_ref.rollout"
REWARD = "reward.custom_reward_function.path=reward.py"


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    run = auditor(tmp_path, "verl", capsys, monkeypatch)

    def launched(records, *words, file="train.parquet"):
        save(tmp_path, "verl", records, file)
        return run(f"data.train_files={file}", "data.train_batch_size=2", *words)

    return launched


def texts(count, **columns):
    return [task("?" * (1 + n % 5), extra_info={"index": n}, **columns) for n in range(count)]


def own_class(folder, body):
    head = "import os\nfrom verl.utils.dataset.rl_dataset import RLHFDataset\n"
    write(folder / "rows.py", f"{head}class Rows(RLHFDataset):{body}")
    return "data.custom_cls.path=rows.py", "data.custom_cls.name=Rows"


def codes(ran):
    return {each["row"]: (each["effect"], each["code"]) for each in ran.affected}


def test_the_working_folder_comes_first_in_every_process(tmp_path, audit):
    write(tmp_path / "mine" / "__init__.py", "")
    write(tmp_path / "mine" / "zoom.py", "from verl.tools.base_tool import BaseTool as Zoom")
    write(tmp_path / "reward.py", "import mine, verl\ncompute_score = lambda **_: verl.SCORE")
    edit_copy(tmp_path, "verl", "__init__.py", "import os\n", "import os\nSCORE = 1.0\n")
    (tmp_path / "copy" / "verl").rename(tmp_path / "verl")
    function = {"name": "zoom", "description": "Zooms."}
    function["parameters"] = {"type": "object", "properties": {}, "required": []}
    schema = {"type": "function", "function": function}
    tool = {"class_name": "mine.zoom.Zoom", "config": {"type": "native"}, "tool_schema": schema}
    write(tmp_path / "tools.yaml", json.dumps({"tools": [tool]}))
    words = f"{ROLLOUT}.multi_turn.tool_config_path=tools.yaml", "data.max_prompt_length=2048"
    ran = audit(texts(3, agent_name="tool_agent"), REWARD, *words)
    assert (ran.code, ran.affected, ran.run["path"]) == (0, [], str(tmp_path / "verl")), ran


BESIDE_THE_FILE = """
    def _build_messages(self, example, key):
        root = os.path.join(os.path.dirname(self.data_files[0]), "images")
        images = [{"image": os.path.join(root, name)} for name in example["images"]]
        return super()._build_messages({**example, "images": images}, key)
"""


def test_a_class_that_joins_a_root_to_the_paths(tmp_path, audit, failed):
    (tmp_path / "data").mkdir()
    names = [picture(tmp_path / "data", f"{n}.png", n).name for n in range(3)]
    picture(tmp_path / "data", "sideways.jpg", size=(84, 56), format="JPEG", orientation=6)
    names += ["gone.png", "sideways.jpg"]
    records = [task("<image>" + "?" * n) | {"images": [name]} for n, name in enumerate(names)]
    ran = audit(records, *own_class(tmp_path, BESIDE_THE_FILE), file="data/train.parquet")
    found = {row: each for row, each in codes(ran).items() if row is not None}
    assert found == {3: (failed, "file-missing"), 4: ("wrong", "exif-ignored")}, ran
    assert ran.run["images_checked"] == 4


FROM_OTHER_COLUMNS = """
    def maybe_filter_out_long_prompts(self, rows):
        def prompt(row):
            content = "<image>" + row["question"]
            return {
                "prompt": [{"role": "user", "content": content}],
                "images": [{"bytes": row["photo"]}],
                "data_source": "openai/gsm8k",
                "reward_model": {"ground_truth": "1"},
            }

        rows = rows.filter(lambda row: row["question"] != "Skip.")
        rows = rows.map(prompt, remove_columns=rows.column_names if self.config.removes else [])
        return super().maybe_filter_out_long_prompts(rows)
"""


@pytest.mark.parametrize(
    ("removes", "third", "code", "found"),
    [
        (True, "Why?", 1, {1: ("lost", "over-limit")}),
        (False, "Skip.", 1, {1: ("lost", "over-limit"), 2: ("advisory", "left-out-by-class")}),
        (True, "Skip.", 2, dict.fromkeys(range(4), ("unchecked", "class-not-compared"))),
    ],
)
def test_a_class_that_builds_the_prompt(tmp_path, audit, removes, third, code, found):
    sides, questions = (56, 896, 56, 84), ("Who?", "When?", third, "Where?")
    photos = (
        picture(tmp_path, "a.png", n, (side, side)).read_bytes() for n, side in enumerate(sides)
    )
    records = [{"question": q, "photo": p} for q, p in zip(questions, photos, strict=True)]
    words = "data.filter_overlong_prompts=True", f"+data.removes={removes}"
    ran = audit(records, *own_class(tmp_path, FROM_OTHER_COLUMNS), *words)
    assert (ran.code, codes(ran)) == (code, found), ran


CACHED_BY_NAME = """
    photos = {}

    def _build_messages(self, example, key):
        from PIL import Image

        [path] = example["images"]
        photo = self.photos.setdefault(os.path.basename(path), Image.open(path).convert("RGB"))
        return super()._build_messages({**example, "images": [photo]}, key)
"""


def test_a_class_that_gives_a_row_the_image_of_another(tmp_path, audit):
    (tmp_path / "b").mkdir()
    files = [
        picture(tmp_path, "a.png"),
        picture(tmp_path, "b.png"),
        picture(tmp_path / "b", "a.png", 1),
    ]
    records = [task("<image>" + "?" * n) | {"images": [str(f)]} for n, f in enumerate(files)]
    ran = audit(records, *own_class(tmp_path, CACHED_BY_NAME))
    assert (ran.code, codes(ran)) == (1, {2: ("wrong", "wrong-image")}), ran


OWN_OPENER = """
    @classmethod
    async def process_multi_modal_info(cls, *arguments, **options):
        images, *others = await super().process_multi_modal_info(*arguments, **options)
        return [image.rotate(90) for image in images], *others
"""


def test_what_a_class_changes_after_its_item_is_unchecked(tmp_path, audit):
    records = [task("?" * (1 + n), picture(tmp_path, f"{n}.png", n)) for n in range(2)]
    ran = audit(records, *own_class(tmp_path, OWN_OPENER))
    assert (ran.code, set(codes(ran).values())) == (2, {("unchecked", "class-not-compared")}), ran


def test_a_class_that_cannot_open_the_file(tmp_path, audit):
    body = "\n    def _read_files_and_tokenize(self):\n        self.config.image_root"
    ran = audit(texts(2), *own_class(tmp_path, body))
    assert (ran.code, codes(ran)) == (1, {None: ("stops", "job-raises")}), ran
    assert "image_root" in ran.out


OWN_LOADING = """
    def _read_files_and_tokenize(self):
        [file] = self.data_files
        self.dataframe = eval(self.config.steps)(load_dataset("parquet", data_files=file)["train"])

from datasets import Features, concatenate_datasets, load_dataset
"""


@pytest.mark.parametrize(
    ("steps", "code", "found"),
    [
        ("rows.select_columns(sorted(rows.features)).cast(Features({k: v for k, v in rows.features.items() if k[0] != '_'}))", 0, set()),
        ("rows.select([2, 0])", 0, {("advisory", "left-out-by-class")}),
        ("concatenate_datasets([rows] * 4)", 2, {("unchecked", "class-not-compared")}),
    ],
)  # fmt: skip
def test_a_class_that_loads_the_file_itself(tmp_path, audit, steps, code, found):
    """The last one makes more items than a batch needs, of fewer rows."""
    save(tmp_path, "verl", texts(3), "val.parquet")
    body = OWN_LOADING.replace("eval(self.config.steps)", f"(lambda rows: {steps})")
    words = "data.val_files=val.parquet", f"data.train_batch_size={2 + 3 * code}"
    ran = audit(texts(3), *own_class(tmp_path, body), *words)
    assert (ran.code, set(codes(ran).values())) == (code, found), ran


def test_too_few_rows_of_a_class_whose_items_cannot_be_traced(tmp_path, audit):
    steps = "rows.select([0, 1]).select_columns([c for c in rows.features if c[0] != '_'])"
    body = OWN_LOADING.replace("eval(self.config.steps)", f"(lambda rows: {steps})")
    ran = audit(texts(3), *own_class(tmp_path, body), "data.train_batch_size=8")
    assert (ran.code, codes(ran)[None]) == (1, ("stops", "too-few-rows")), ran


THUMBNAILS = """
    def _build_messages(self, example, key):
        from PIL import Image

        os.makedirs("thumbnails", exist_ok=True)
        small = f"thumbnails/{example['extra_info']['index']}.png"
        Image.open(example["images"][0]["image"]).resize((56, 56)).save(small)
        return super()._build_messages({**example, "images": [{"image": small}]}, key)
"""


def test_a_class_finds_the_files_that_it_has_written(tmp_path, audit):
    image = picture(tmp_path, "a.png", size=(112, 112))
    records = [task("?" * (1 + n), image, extra_info={"index": n}) for n in range(2)]
    ran = audit(records, *own_class(tmp_path, THUMBNAILS))
    assert (ran.code, ran.run["images_checked"]) == (0, 2), ran
    assert not (tmp_path / "thumbnails").exists()


SFT_CLASS = """
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

class Rows(MultiTurnSFTDataset):
    def _build_messages(self, example):
        images = [{"image": f"images/{name}"} for name in example["images"]]
        return super()._build_messages({**example, "images": images})
"""


def test_a_class_for_sft(tmp_path, audit):
    messages = [{"role": "user", "content": "<image>?"}, {"role": "assistant", "content": "Yes."}]
    names = [picture(tmp_path, f"{n}.png", n).name for n in range(2)] + ["gone.png"]
    write(tmp_path / "rows.py", SFT_CLASS)
    words = (
        "data.custom_cls.path=rows.py",
        "data.custom_cls.name=Rows",
        "data.messages_key=messages",
    )
    ran = audit([{"messages": messages, "images": [name]} for name in names], *words)
    assert (ran.code, codes(ran)) == (1, {2: ("crashes", "framework-raises")}), ran
    assert ran.run["images_checked"] == 2


def test_the_reward_meets_every_row(tmp_path, audit, failed):
    scores = '{333: float("nan"), 500: float("inf")}.get(n, 1 / (n - 77))'
    write(
        tmp_path / "reward.py",
        f"compute_score = lambda extra_info, **_: (lambda n: {scores})(extra_info['index'])",
    )
    ran = audit(texts(600), REWARD)
    spoiled = dict.fromkeys((333, 500), ("wrong", "score-not-finite"))
    assert (ran.code, codes(ran)) == (1, {77: (failed, "reward-raises"), **spoiled}), ran


OWN_LOOP = """
from verl.experimental.agent_loop.single_turn_agent_loop import SingleTurnAgentLoop

class Loop(SingleTurnAgentLoop):
    async def run(self, sampling_params, **row):
        output = await super().run(sampling_params, **row)
        output.extra_fields["share"] = 1 / (row["extra_info"]["index"] - 41)
        return output
"""


def test_an_agent_loop_of_the_users_meets_every_row(tmp_path, audit, failed):
    write(tmp_path / "loop.py", OWN_LOOP)
    write(tmp_path / "loops.yaml", "- {name: mine, _target_: loop.Loop}")
    write(tmp_path / "reward.py", "compute_score = lambda extra_info, **_: extra_info['share']")
    loops = f"{ROLLOUT}.agent.agent_loop_config_path=loops.yaml"
    ran = audit(texts(100, agent_name="mine"), REWARD, loops)
    assert (ran.code, codes(ran)) == (1, {41: (failed, "agent-loop-raises")}), ran
    assert ran.run["audit"]["jobs"][0]["settings"]["rehearsed"].startswith("100 rows")


def test_a_slow_reward_is_announced_and_a_sample_is_named(tmp_path, audit, monkeypatch):
    monkeypatch.setattr("pixelproof.reports.progress._LONG", 0)
    ran = audit(texts(30), "--sample=20")
    assert "your reward runs on 20 rows: about 0 min. --sample ROWS checks fewer" in ran.err
    assert "every checked row arrives; a sample of 20 of 30 rows read" in ran.out


WRITING_REWARD = """
import json, logging, os, pathlib, sqlite3
log = open("reward.log", "w")
logging.getLogger("mine").addHandler(logging.FileHandler("other.log"))

def compute_score(extra_info, **_):
    os.makedirs("out/today", exist_ok=True)
    pathlib.Path("cache.tmp").write_text(json.dumps({"score": 1.0}))
    os.replace("cache.tmp", "cache.json")
    assert os.listdir("out") == ["today"] and not os.path.exists("cache.tmp")
    for connect in sqlite3.connect, sqlite3.dbapi2.connect:
        with connect("scores.db") as scores:
            scores.execute("delete from scores")
    if extra_info["index"] == 2:
        os.truncate("reward.log", 0)
    return json.load(open("cache.json"))["score"]
"""


def test_the_reward_changes_none_of_the_users_files(tmp_path, audit):
    for name, text in {
        "reward.py": WRITING_REWARD,
        "reward.log": "Old.",
        "cache.json": "{}",
    }.items():
        write(tmp_path / name, text)
    with closing(sqlite3.connect(tmp_path / "scores.db")) as scores, scores:
        scores.execute("create table scores as select 1")
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    ran = audit(texts(4), REWARD)
    made = {"train.parquet", "reports"}
    assert {f.name: f.read_bytes() for f in tmp_path.iterdir() if f.name not in made} == before
    assert (ran.code, codes(ran)) == (2, {2: ("unchecked", "needs-files")}), ran


CONNECT = "socket.socket(socket.AF_UNIX).connect('judge')"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (f"compute_score = lambda **_: {CONNECT}", []),
        (CONNECT, ["--allow-remote"]),
        (f"try: {CONNECT}\nexcept OSError: compute_score = lambda **_: 0.0", []),
    ],
    ids=["in a call", "at its import", "with a fallback"],
)
def test_a_unix_socket_is_refused(tmp_path, audit, code, words):
    write(tmp_path / "reward.py", f"import socket\n{code}")
    with socket.socket(socket.AF_UNIX) as judge:
        judge.bind("judge")
        judge.listen()
        judge.setblocking(False)
        ran = audit(texts(2), REWARD, *words)
        with pytest.raises(BlockingIOError):
            judge.accept()
    assert (ran.code, set(codes(ran).values())) == (2, {("unchecked", "needs-network")}), ran


def test_secrets_that_a_reward_quotes(tmp_path, audit, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEYS", "hunter-first,hunter-second")
    code = """import os
def compute_score(judge, db, judge_key_1, **_):
    quoted = judge["api_key"], db["password"], judge_key_1, os.environ["OPENAI_API_KEYS"][13:]
    quoted += (open("tools.yaml").read().split()[-1],)
    raise ValueError("refused: " + " and ".join(quoted))
"""
    write(tmp_path / "reward.py", code)
    kwargs = {"reward_kwargs": {"judge": {"api_key": "hunter-in-a-file"}}}
    write(tmp_path / "job.yaml", json.dumps({"reward": {"custom_reward_function": kwargs}}))
    given = "+reward.custom_reward_function.reward_kwargs"
    words = f"{given}.db={{password:hunter22}}", f"{given}.judge_key_1=hunter-numbered"
    write(tmp_path / "tools.yaml", "tools: []\nsearch_key: hunter-of-a-tool")
    words += (f"{ROLLOUT}.multi_turn.tool_config_path=tools.yaml",)
    ran = audit(
        texts(2, agent_name="single_turn_agent"),
        REWARD,
        "--config=job.yaml",
        "--table=rows.jsonl",
        *words,
    )
    table = (tmp_path / "rows.jsonl").read_text(encoding="utf-8")
    assert "refused: *** and *** and *** and *** and ***" in ran.out
    assert "hunter" not in ran.out + ran.err + json.dumps(ran.run) + table
