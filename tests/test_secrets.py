"""No report, table or error shows a password, a token or a URL's query."""

import pytest

from pixelproof.api.audit_result import Audit, AuditedJob
from pixelproof.api.result import Finding, Result, Run, SurfaceCounts
from pixelproof.api.secrets import masked
from pixelproof.cli import main
from pixelproof.cli.outputs import write_reports
from pixelproof.known.documents import as_json
from pixelproof.reports import terminal
from tests.audits import auditor, drawing, jsonl, serving
from tests.support import write

URL = "https://me:hunter2@host.invalid/a.png?sig=hunter2&x=1"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"cannot open '{URL}'.", "cannot open 'https://***@host.invalid/a.png?***'."),
        ("https://hunter2@host/a.png", "https://***@host/a.png"),
        ("https://me:hun@ter2@host:80/a@2x.png", "https://***@host:80/a@2x.png"),
        ("s3://me:hun/ter2@bucket/a", "s3://***@bucket/a"),
        ("/data/https:/me:hunter2@host/a?hunter2", "/data/https:/***@host/a?***"),
        ("C:\\HTTP:\\me:hunter2@host\\a", "C:\\HTTP:\\***@host\\a"),
        ("postgres://me:hunter2@db and more", "postgres://***@db and more"),
        ("https://host/a b.png?sig=hunter2 failed", "https://host/a b.png?*** failed"),
        ("exceeded with url: /a.png?t=hunter2 (Caused", "exceeded with url: /a.png?*** (Caused"),
        ("{'WANDB_API_KEY': 'hunter2', 'n': 1}", "{'WANDB_API_KEY': '***', 'n': 1}"),
        ("HF_TOKEN=hunter2 python", "HF_TOKEN=*** python"),
    ],
)
def test_what_is_masked(text, shown):
    assert (masked(text), masked(shown)) == (shown, shown)


@pytest.mark.parametrize(
    "text",
    [
        "file:///data/photo@2x.jpg?w=640&h=480",
        "/data/photo.jpg?w=640&h=480",
        "http://127.0.0.1:8000/images/a@2x.png",
        "Is https://host/a.png there? data.prompt_key=q image_token_id=5",
    ],
)
def test_what_is_left_alone(text):
    assert masked(text) == text


def test_known_secrets_are_masked_in_pieces(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "from-the-environment")
    text = "nonnumeric port: 'hunter2@host'; '/a?sig=hunter2&x=1'; from-the-environment; +a.b=c"
    assert masked(text, [URL, "+a.b=c"]) == "nonnumeric port: '***@host'; '/a?***'; ***; +a.b=***"


def test_of_the_datas_settings_only_secrets_are_masked():
    words = ["data.prompt_key=questions", "+data.mm_processor_kwargs.token=hunter22"]
    assert masked("questions, {'token': 'hunter22'}", words) == "questions, {'token': '***'}"


def test_every_report_of_a_run_is_masked(tmp_path):
    texts = dict.fromkeys(("message", "cause", "reference", "expected", "actual", "output"), URL)
    counts = SurfaceCounts("loader", not_applicable={URL: 1})
    run = Run(
        "verl",
        errors=[URL],
        surfaces=[counts],
        findings=[Finding("loader", "crash", "new", **texts)],
    )
    files = {name: tmp_path / name for name in ("json", "junit", "markdown", "html")}
    write_reports(Result([run]), files)
    reports = [file.read_text(encoding="utf-8") for file in files.values()]
    for text in (*reports, terminal.render(Result([run]), verbose=True)):
        assert ("host.invalid" in text, "hunter2" in text) == (True, False)


def test_a_launch_command_in_a_stored_result_is_masked(tmp_path, capsys):
    job = AuditedJob(settings={"overrides": "data.image_key=pics +env.MINE=hunter2 x a.b=hunter2"})
    result = Result([Run("verl", profile="audit", audit=Audit([job]))])
    assert main(["report", str(write(tmp_path / "a.json", as_json(result)))]) == 0
    assert "data.image_key=pics +env.MINE=*** a.b=***" in capsys.readouterr().out


def test_an_audit_of_signed_urls(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    audit = auditor(tmp_path, "reference", capsys, monkeypatch)
    with serving(write(tmp_path / "page", "<html>")) as (host, _):
        urls = [f"http://{host}/{name}?sig=hunter2" for name in ("a.png", "a b.png")]
        urls += [f"http://me:{'hunter2' * times}@127.0.0.1:bad/a.png" for times in (1, 100)]
        urls.append(str(drawing(tmp_path / "a.png", side=56)))
        jsonl(tmp_path / "a.jsonl", [{"id": each, "text": "?", "images": [each]} for each in urls])
        files = {"--table": "rows.jsonl", "--html": "a.html", "--markdown": "a.md"}
        for flags in ([], ["--allow-remote"]):
            ran = audit("a.jsonl", *flags, *(word for pair in files.items() for word in pair))
            texts = [(tmp_path / name).read_text(encoding="utf-8") for name in files.values()]
            assert len(ran.rows) == 4, ran
            assert "hunter2" not in "".join([ran.out, ran.err, str(ran.run), *texts])


@pytest.mark.parametrize(
    "words", [[URL], ["a.jsonl", "--wandb", "MINE=hunter2"], ["--sample", "+a.b=hunter2"]]
)
def test_an_error_message_is_masked(capsys, words):
    try:
        code = main(["audit", "--target", "reference", *words])
    except SystemExit as stop:
        code = stop.code
    said = capsys.readouterr().err
    assert (code, "***" in said, "hunter2" in said) == (2, True, False)


@pytest.mark.parametrize(
    "word",
    [
        "OPENAI_API_KEYS=hunter22,another-one",
        "JUDGE_KEY_1=hunter22",
        "+reward.kwargs.apiKeyOfJudge=hunter22",
        "+reward.kwargs.db={user:me,password:hunter22}",
        "+reward.kwargs={judge:{tokens:['hunter22','another-one']}}",
        "+reward.kwargs.headers.Authorization='Bearer hunter22'",
    ],
)
def test_the_word_may_be_anywhere_in_a_name(word):
    assert masked("no hunter22 for me", [word]) == "no *** for me"


@pytest.mark.parametrize("name", ["model.tokenizer_path", "TOKENIZERS_PARALLELISM", "KEYBOARD"])
def test_a_longer_word_names_no_secret(name):
    assert masked("ordinary", [f"{name}=ordinary"]) == "ordinary"
