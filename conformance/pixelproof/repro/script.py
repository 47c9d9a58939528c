"""Spell a scenario as the statements that stage it, call the framework and check the answer."""

import re
from pathlib import Path

from pixelproof.model.forms import FORMS, url_path
from pixelproof.model.job import RowInput, answer_of
from pixelproof.model.observation import DECOY_ROWS
from pixelproof.model.operations import plan_steps
from pixelproof.model.scenario import Picture, Scenario, turns_of
from pixelproof.model.surface import Surface
from pixelproof.repro import runtime
from pixelproof.repro.slicing import Slice
from pixelproof.staging import encoding
from pixelproof.staging.applicability import restrict_to_surface, second_trial
from pixelproof.staging.files import decoys_of
from pixelproof.staging.images import ImageSpec, encoded, image_specs
from pixelproof.staging.layout import Layout, Place
from pixelproof.staging.resizes import options_of, resize_of
from pixelproof.staging.stage import data_url, job_of
from pixelproof.worker import loopback
from pixelproof.worker.observe import open_image

_STAND_INS = {
    "attempt": "def attempt(row, load, text=None):\n    return Returned(row, load(), text)",
    "framework": (
        "@contextmanager\ndef framework(watch):\n    before = snapshot(watch)\n    yield\n"
        "    assert not changes(before, snapshot(watch)), changes(before, snapshot(watch))"
    ),
}
_IMPORTS = {
    "import os",
    "import tempfile",
    "from pathlib import Path",
    "from types import SimpleNamespace as Data",
}
_PLAIN_FIELDS = (
    *(name for name in RowInput._fields if name not in ("images", "messages")),
    "answer",
    "reward",
)
_PLAIN_SPECS = {ImageSpec(0, size)[1:] for size in ((56, 56), (84, 84), (84, 56), (56, 84))}
_PLAIN_ENCODE = """\
def encode(seed, size, *_):
    file, noise = io.BytesIO(), random.Random(seed).randbytes(3 * size[0] * size[1])
    Image.frombytes('RGB', size, noise).save(file, 'PNG')
    return file.getvalue()"""
_CHECK_BAD = """\
try:
    returned = [row for row in call(job) if not (row.dropped or row.error)]
except Exception as error:
    raise SystemExit(print('Fine: a bad file may raise.', error))"""


class Script:
    def __init__(self, scenario: Scenario, surface: Surface, version: str) -> None:
        plain = {spec[1:] for row in image_specs(scenario) for spec in row} <= _PLAIN_SPECS
        stand_ins = _STAND_INS | ({"encode": _PLAIN_ENCODE} if plain else {})
        self.source = Slice(scenario.again == "unchanged", stand_ins, set(_IMPORTS))
        if plain:
            self.source.imports.add("import random")
        self._scenario, self._surface, self._version = scenario, surface, version
        self._specs = image_specs(scenario)
        self._lines: list[str] = []

    def text(self, connect: str) -> str:
        scenario = self._scenario
        self._lines = [
            "os.environ.update(OMP_NUM_THREADS='1', HF_DATASETS_CACHE=tempfile.mkdtemp())",
            "os.environ.setdefault('TMP', tempfile.gettempdir())",  # as in the worker
            f"call = {connect}",
        ]
        steps = self._trial(scenario, list(range(len(scenario.rows))), "first")
        if scenario.again == "unchanged":
            check = next(line for line in self._lines if line.startswith("first = "))
            self._lines.append(check.replace("first", "second", 1))
        elif scenario.again:
            _, changed, ids = second_trial(scenario)
            steps = self._trial(changed, ids, "second") and steps
        if scenario.again and steps:
            self._lines += [
                "for row in first.keys() & second.keys():",
                "    pairs = zip(first[row].images, second[row].images, truth[row][1])",
                "    for one, two, (_, routes) in pairs:",
                "        compare(one, two, routes and [()])",
            ]
        body = "\n".join([*self._lines, "print('Every row arrived, with its own pixels.')"])
        main = "if __name__ == '__main__':\n" + "\n".join(
            f"    {line}" for line in body.split("\n")
        )
        imports = "\n".join(sorted(self.source.imports, key=lambda line: (line[0] == "f", line)))
        script = "\n\n".join([imports, *self.source.definitions, main]) + "\n"
        return script.encode("ascii", "backslashreplace").decode()  # only literals are not ASCII

    def _trial(self, scenario: Scenario, ids: list[int], name: str) -> bool:
        layout, _ = restrict_to_surface(scenario, ids, self._surface, self._version, (Path.cwd(),))
        if layout is None:
            return False
        self._lines.append("os.chdir(tempfile.mkdtemp())")
        if layout.scenario.legacy_locale:
            self.source.imports.add("import locale")
            self._lines.append(
                "os.name == 'nt' or locale.setlocale(locale.LC_CTYPE, 'C')  # run with PYTHONUTF8=0"
            )
        rows, truth = self._rows(layout)
        _, order = plan_steps(layout.scenario.operations, layout.ids)
        bad = {
            n
            for n, row in zip(layout.ids, layout.scenario.rows, strict=True)
            if any(p.damage != "none" for p in row.images)
        }
        ordered = bool(layout.scenario.operations) and not self._surface.shuffles
        arguments = f"{[n for n in order if n not in bad]}, {ordered}, truth"
        self._lines += [
            "rows = {",
            *rows,
            "}",
            f"truth = {{{', '.join(truth)}}}",
            self._job(layout),
        ]
        if bad:
            self._lines.append(_CHECK_BAD)
        check = self.source.add(runtime.check)
        self._lines.append(f"{name} = {check}({'returned' if bad else 'call(job)'}, {arguments})")
        if self._surface.processor:
            self._lines.append(f"{self.source.add(runtime.check_tokens)}({name}, truth)")
        return True

    def _rows(self, layout: Layout) -> tuple[list[str], list[str]]:
        rows, truth = [], []
        each = zip(
            layout.ids,
            layout.scenario.rows,
            layout.places,
            layout.conversations,
            strict=True,
        )
        for number, row, places, opener in each:
            spelled = [
                self._picture(
                    picture, places[at], self._specs[number][at], f"picture_{number}_{at}"
                )
                for at, picture in enumerate(row.images)
            ]
            refs, truths = (", ".join(pair[side] for pair in spelled) for side in (0, 1))
            given = RowInput(number, row.text, [], row.blank, opener)
            turns = ", ".join(
                f"Data(role={t.role!r}, content={t.content!r})" for t in turns_of(row)
            )
            fields = ", ".join(f"{name}={getattr(given, name)!r}" for name in _PLAIN_FIELDS)
            rows.append(f"    {number}: Data({fields}, messages=[{turns}], images=[{refs}]),")
            truth.append(f"{number}: (rows[{number}], [{truths}])")
        return rows, truth

    def _picture(
        self, picture: Picture, place: Place, spec: ImageSpec, name: str
    ) -> tuple[str, str]:
        """Emit the statements that make one picture; return its reference and its truth."""
        add, form = self.source.add, FORMS[picture.form]
        content = f"{add(encoding.encode)}{tuple(spec)}"
        if picture.damage != "none":
            content = f"{add(encoding.spoil)}({content}, {picture.damage!r})"
        self._lines.append(f"{name} = {content}")
        if form.spell:
            value = self._stored(picture, place, name)
        elif form.family == "data-url":
            value = f"{add(data_url)}({name}, {picture.format!r})"
        else:
            value = f"{add(open_image)}({name})" if form.family == "pil" else name
        resize = resize_of(picture, self._surface)
        permitted = (
            resize.routes(picture.size) if resize and not resize.leaves(picture.size) else []
        )
        routes = [[tuple(step) for step in route] for route in permitted]
        # With alpha, EXIF or 16 bits there is no one right answer to compare with.
        plain = len(encoded(spec).readings) == 1
        rest = f"size={picture.size}, options={options_of(picture)}"
        return (
            f"Data(kind={form.family!r}, value={value}, {rest})",
            f"({name if plain else None}, {routes})",
        )

    def _stored(self, picture: Picture, place: Place, name: str) -> str:
        add, form = self.source.add, FORMS[picture.form]
        assert form.spell
        decoys = {each.path: f"encode{tuple(each.spec)}" for each in decoys_of(picture, place)}
        files = decoys if picture.damage == "missing" else {place.relative: name, **decoys}
        if form.family == "http":
            self._lines += [
                f"SERVED[{url_path(Path(path))!r}] = {each}" for path, each in files.items()
            ]
            return f"{add(loopback.start_server)}() + {place.reference!r}"
        anchor = place.anchor.relative_to(Path.cwd())
        for path, each in files.items():
            self._lines.append(f"{add(runtime.store)}({(anchor / path).as_posix()!r}, {each})")
        if form.family == "relative":
            return repr(place.relative)
        return f"{add(form.spell)}(Path({place.relative!r}).absolute())"

    def _job(self, layout: Layout) -> str:
        """Only the fields that the target reads."""
        blanks = [RowInput(number, "", [], "", 0) for number in layout.ids]
        job = job_of(layout, blanks, plan_steps(layout.scenario.operations, layout.ids)[0], {})

        def rows(given: list[RowInput]) -> str:
            def one(number: int) -> str:
                own = number % DECOY_ROWS
                if own == number:
                    return f"rows[{own}]"
                decoy = {"id": number, "answer": answer_of(number)}
                return f"Data(**vars(rows[{own}]) | {decoy})"

            return f"[{', '.join(one(row.id) for row in given)}]"

        def files(given: dict[str, list[RowInput]]) -> str:
            return "{" + ", ".join(f"{name!r}: {rows(own)}" for name, own in given.items()) + "}"

        fields = {name: repr(value) for name, value in job._asdict().items()} | {
            "rows": rows(job.rows),
            "shards": f"[{', '.join(map(rows, job.shards))}]",
            "folder": "os.getcwd()",
            "files": files(job.files),
            "decoy_files": files(job.decoy_files),
        }
        read = set(re.findall(r"\.(\w+)", "\n".join(self.source.definitions)))
        return f"job = Data({', '.join(f'{k}={v}' for k, v in fields.items() if k in read)})"
