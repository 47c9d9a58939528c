"""Spell a scenario as the statements that stage it, call the framework and check the answer."""

import re
import textwrap
from dataclasses import fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pixelproof.engine.settings import DEFAULT_TIMEOUT
from pixelproof.judge.truth import TrueImage, read
from pixelproof.model.forms import FORMS, url_path
from pixelproof.model.job import RowInput, answer_of
from pixelproof.model.observation import DECOY_ROWS
from pixelproof.model.operations import plan_steps
from pixelproof.model.resize import Resize
from pixelproof.model.scenario import CONTROL, Picture, Scenario, pictures, turns_of
from pixelproof.model.surface import Surface
from pixelproof.repro import runtime
from pixelproof.repro.slicing import CannotSlice, Slice
from pixelproof.staging.applicability import restrict_to_surface, second_trial
from pixelproof.staging.encoding import data_url, encode
from pixelproof.staging.files import decoys_of
from pixelproof.staging.images import ImageSpec, image_specs
from pixelproof.staging.layout import Layout, Place
from pixelproof.staging.painting import PAINTERS
from pixelproof.staging.resizes import options_of, resize_of
from pixelproof.staging.stage import job_of
from pixelproof.worker import loopback
from pixelproof.worker.observe import open_image

_STAND_INS = {
    "attempt": "def attempt(row, load, text=None):\n    return Returned(row, load(), text)",
    "failure_of": "def failure_of(error):\n    raise error",
    "framework": (
        "@contextmanager\ndef framework(watch):\n    before = snapshot(watch)\n    yield\n"
        "    assert not changes(before, snapshot(watch)), changes(before, snapshot(watch))"
    ),
}
# What the judge's functions come to where no picture may be resized, which saves 100 lines.
_WITHOUT_RESIZES = {
    "gap_to": "def gap_to(one, two, _):\n    return 0 if np.array_equal(one, two) else None",
    "has_better_rival": "def has_better_rival(*_):\n    return False",
}
_SAME_ORDER = "assert [n for n, _ in first_rows] == [n for n, _ in second_rows], 'another order'"
_IMPORTS = {
    "import os",
    "import signal",
    "import sys",
    "from pathlib import Path",
    "from types import SimpleNamespace as Data",
}
_PLAIN_FIELDS = (
    *(name for name in RowInput._fields if name not in ("images", "messages")),
    "answer",
    "reward",
)
_ENDING = """\
def run_case():
{body}
    (home / 'passed').touch()

def {test}():
    run_apart(__file__)

if __name__ == '__main__':
    if sys.argv[1:] == [{inside!r}]:
        run_case()
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it still cleans up
        {test}()
        print({verdict!r})
"""


class Script:
    """One scenario on one surface."""

    def __init__(self, scenario: Scenario, surface: Surface, version: str) -> None:
        grids = {form: grid.in_release(version) for form, grid in surface.resizes.items()}
        surface = replace(surface, resizes=grids)
        contents = sorted({each.content for each in (*pictures(CONTROL), *pictures(scenario))})
        painters = ", ".join(f"{each!r}: {PAINTERS[each].__name__}" for each in contents)
        stand_ins = _STAND_INS | {"PAINTERS": f"PAINTERS = {{{painters}}}"}
        self._source = Slice(scenario.again == "unchanged", stand_ins, set(_IMPORTS))
        self._scenario, self._surface, self._version = scenario, surface, version
        self._lines: list[str] = []
        self._decoy_lines: list[str] = []

    def text(self, test: str, verdict: str) -> str:
        """Return the script, with a function named `test`. It prints `verdict` if all is right."""
        source, again = self._source, self._scenario.again
        self._lines = [f"home, call = Path.cwd(), {self._connect()}"]
        self._has_tensors = bool(self._surface.processor) or source.calls("Tensors")
        self._has_requests = self._surface.rollout or source.calls("Request")
        layouts = self._layouts()
        resizes = (self._resize(p) for each in layouts for p in pictures(each.scenario))
        if not (self._has_tensors or self._has_requests or any(resizes)):
            source.stand_ins |= _WITHOUT_RESIZES
        self._call_control()
        for name, layout in zip(("first", "second"), layouts, strict=False):
            self._stage(layout, name, image_specs(self._scenario))
            self._check(layout, name)
        if again == "unchanged":
            self._check(layouts[0], "second")
            self._lines.append(_SAME_ORDER)
        if again == "unchanged" or len(layouts) > 1:
            self._lines.append(f"{source.add(runtime.check_agreement)}(first, second)")
        source.add(runtime.run_apart)
        body = textwrap.indent("\n".join(self._lines), "    ")
        ending = _ENDING.format(body=body, test=test, inside=runtime.INSIDE, verdict=verdict)
        imports = "\n".join(sorted(source.imports, key=lambda line: (line[0] == "f", line)))
        return "\n\n".join([imports, *source.definitions, ending])

    def _layouts(self) -> list[Layout]:
        """Lay out the first trial, and a second one that has other rows or forms."""
        scenario = self._scenario
        trials = [(scenario, list(range(len(scenario.rows))))]
        if scenario.again not in ("", "unchanged"):
            trials.append(second_trial(scenario)[1:])
        return [layout for each in trials if (layout := self._layout(*each))]

    def _layout(self, scenario: Scenario, ids: list[int]) -> Layout | None:
        return restrict_to_surface(scenario, ids, self._surface, self._version, (Path.cwd(),))[0]

    def _call_control(self) -> None:
        """Emit the call that a replay makes first. Whether it fails is not this case's matter."""
        if layout := self._layout(CONTROL, [0]):
            self._lines.append("# A plain row goes first, since a cache may carry it over.")
            self._stage(layout, "control", image_specs(CONTROL))
            self._source.imports.add("from contextlib import suppress")
            self._lines += ["with suppress(Exception):", f"    {self._call(layout)}", ""]

    def _resize(self, picture: Picture) -> Resize | None:
        """Return the resize that may change a picture, either way up."""
        resize, (width, height) = resize_of(picture, self._surface), picture.size
        is_idle = resize and resize.leaves((width, height)) and resize.leaves((height, width))
        return None if is_idle else resize

    def _connect(self) -> str:
        """Return the expression that connects to the surface."""
        connect = partial(self._surface.connect)  # a partial of a partial is flat
        if not re.fullmatch(r"\w+", getattr(connect.func, "__qualname__", "")):
            raise CannotSlice("`connect` must be a module's function, or a partial of one")
        keywords = (f"{key}={self._spell(value)}" for key, value in connect.keywords.items())
        arguments = ", ".join([*map(self._spell, connect.args), *keywords])
        return f"{self._source.add(connect.func)}({arguments})"

    def _spell(self, value: Any) -> str:
        """Return the expression for plain data, or for a dataclass such as a resize."""
        if is_dataclass(value):
            given = (f for f in fields(value) if getattr(value, f.name) != f.default)
            arguments = ", ".join(f"{f.name}={self._spell(getattr(value, f.name))}" for f in given)
            return f"{self._source.add(type(value))}({arguments})"
        if not isinstance(value, str | int | float | tuple | list | dict | None):
            raise CannotSlice(f"a {type(value).__name__} cannot be written out")
        return repr(value)

    def _stage(self, layout: Layout, name: str, specs: list[list[ImageSpec]]) -> None:
        """Emit the statements that write the files, and make `given`, `truth` and `job`."""
        self._lines += [f"(home / {name!r}).mkdir()", f"os.chdir(home / {name!r})"]
        if any(FORMS[each.form].family == "http" for each in pictures(layout.scenario)):
            self._lines.append("SERVED.clear()")
        if layout.scenario.legacy_locale:
            self._source.imports.add("import locale")
            self._lines.append("os.name == 'nt' or locale.setlocale(locale.LC_CTYPE, 'C')")
        given, truth, self._decoy_lines = [], [], []
        each = zip(
            layout.ids, layout.scenario.rows, layout.places, layout.conversations, strict=True
        )
        for number, row, places, opener in each:
            spelled = [
                self._picture(picture, places[at], specs[number][at], (number, at))
                for at, picture in enumerate(row.images)
            ]
            refs, truths = (", ".join(pair[side] for pair in spelled) for side in (0, 1))
            plain = RowInput(number, row.text, [], row.blank, opener)
            turns = ", ".join(
                f"Data(role={t.role!r}, content={t.content!r})" for t in turns_of(row)
            )
            values = ", ".join(f"{field}={getattr(plain, field)!r}" for field in _PLAIN_FIELDS)
            given.append(f"    {number}: Data({values}, messages=[{turns}], images=[{refs}]),")
            truth.append(f"    {number}: [{truths}],")
        self._lines += self._decoy_lines  # last, so that they take no picture's name
        self._lines += ["given = {", *given, "}", "truth = {", *truth, "}", self._job(layout)]

    def _call(self, layout: Layout) -> str:
        """Return the expression that calls the surface, and checks which rows come back."""
        surface, operations = self._surface, layout.scenario.operations
        _, order = plan_steps(operations, layout.ids)
        ordered = bool(operations) and not surface.shuffles
        how = f"order={order}, ordered={ordered}, seconds={DEFAULT_TIMEOUT * surface.patience:g}"
        return f"{self._source.add(runtime.check_rows)}(call, job, {how})"

    def _check(self, layout: Layout, name: str) -> None:
        """Emit the call, and the checks of all that this surface can return."""
        surface, add, rows = self._surface, self._source.add, f"{name}_rows"
        self._lines += [
            f"{rows} = {self._call(layout)}",
            f"{name} = {add(runtime.check_contents)}({rows}, given, truth)",
        ]
        if self._has_tensors:
            self._lines.append(f"{add(runtime.check_tokens)}({rows}, given, {name})")
        if self._has_requests:
            resize = self._spell(surface.processor_resize)
            self._lines.append(f"{add(runtime.check_rollout)}({rows}, given, {resize})")

    def _picture(
        self, picture: Picture, place: Place, spec: ImageSpec, origin: tuple[int, int]
    ) -> tuple[str, str]:
        """Emit the statements that make one picture; return its reference and its truth."""
        add, form, name = self._source.add, FORMS[picture.form], "picture_{}_{}".format(*origin)
        self._lines.append(f"{name} = {self._encoded(spec)}")
        decoys = {
            each.path: self._encoded(each.spec) for each in decoys_of(picture, place) if form.spell
        }
        if form.spell:
            self._lines.append(self._stored(picture, place, place.relative, name))
            self._decoy_lines += [self._stored(picture, place, *each) for each in decoys.items()]
        if form.family == "http":
            value = f"{add(loopback.start_server)}() + {place.reference!r}"
        elif form.family == "relative":
            value = repr(place.relative)
        elif form.spell:
            value = f"{add(form.spell)}(Path({place.relative!r}).absolute())"
        elif form.family == "data-url":
            value = f"{add(data_url)}({name}, {picture.format!r})"
        else:
            value = f"{add(open_image)}({name})" if form.family == "pil" else name
        rest = f"size={picture.size}, options={options_of(picture)}"
        truth = self._truth(picture, name, decoys)
        return (
            f"Data(kind={form.family!r}, value={value}, {rest})",
            f"{add(TrueImage)}({truth}, traits=frozenset(), origin={origin})",
        )

    def _truth(self, picture: Picture, name: str, decoys: dict[str, str]) -> str:
        """Spell the readings of a picture, the resize that it may get, and its decoys."""
        resize, (width, height) = self._resize(picture), picture.size
        said, reader = f"{name}, of {width}x{height}", self._source.add(read)
        if resize is None:
            return f"{said!r}, {reader}({name}), resize=None"
        said += ", resized to about {}x{}".format(*resize.likeliest(picture.size))
        rivals = ", ".join(f"{path!r}: {reader}({content})" for path, content in decoys.items())
        resized = f"resize={self._spell(resize)}, decoys=lambda: {{{rivals}}}"
        return f"{said!r}, {reader}({name}), {resized}"

    def _encoded(self, spec: ImageSpec) -> str:
        return f"{self._source.add(encode)}{tuple(spec)}"

    def _stored(self, picture: Picture, place: Place, path: str, content: str) -> str:
        """Return the statement that puts a file on the server, or else on disk."""
        if FORMS[picture.form].family == "http":
            return f"SERVED.setdefault({url_path(Path(path))!r}, {content})"
        name = (place.anchor.relative_to(Path.cwd()) / path).as_posix()
        return f"{self._source.add(runtime.store)}({name!r}, {content})"

    def _job(self, layout: Layout) -> str:
        """Spell the job, with only the fields that the target reads."""
        blanks = [RowInput(number, "", [], "", 0) for number in layout.ids]
        job = job_of(layout, blanks, plan_steps(layout.scenario.operations, layout.ids)[0], {})

        def rows(given: list[RowInput]) -> str:
            def one(number: int) -> str:
                own = number % DECOY_ROWS
                if own == number:
                    return f"given[{own}]"
                decoy = {"id": number, "answer": answer_of(number)}
                return f"Data(**vars(given[{own}]) | {decoy})"

            return f"[{', '.join(one(row.id) for row in given)}]"

        def files(given: dict[str, list[RowInput]]) -> str:
            return "{" + ", ".join(f"{name!r}: {rows(own)}" for name, own in given.items()) + "}"

        values = {name: repr(value) for name, value in job._asdict().items()} | {
            "rows": rows(job.rows),
            "shards": f"[{', '.join(map(rows, job.shards))}]",
            "folder": "os.getcwd()",
            "files": files(job.files),
            "decoy_files": files(job.decoy_files),
        }
        used = set(re.findall(r"\.(\w+)", "\n".join(self._source.definitions)))
        return f"job = Data({', '.join(f'{k}={v}' for k, v in values.items() if k in used)})"
