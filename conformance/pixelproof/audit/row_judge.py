"""Judge a user's rows as they come back, so that only a few are ever decoded at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from math import prod
from pathlib import Path

from msgspec.structs import replace as changed

from pixelproof.api.audit_result import FAILING, AffectedRow, Effect
from pixelproof.api.data_format import OVER_LIMIT, Flaw, Reader, TracedRow
from pixelproof.api.observation import Observation, Returned
from pixelproof.api.result import Finding
from pixelproof.api.secrets import without_secrets
from pixelproof.api.tensors import ReturnedClip
from pixelproof.audit import user_files
from pixelproof.audit.causes import explained, in_users_words, plain_finding
from pixelproof.audit.remote import REFUSAL
from pixelproof.audit.reports.summary import cause_of
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.sources import CORRUPT, REMOTE, AnySize, true_image
from pixelproof.audit.spoiled_images import blanked, unintended, vanished
from pixelproof.audit.survey import shape_of
from pixelproof.audit.tally import KeptRow, Tally, ValidRow
from pixelproof.audit.user_rows import UserRow
from pixelproof.audit.user_traits import user_row_traits
from pixelproof.audit.videos import (
    CUT_SHORT,
    NO_DECODER,
    can_decode,
    clip_traits,
    is_array,
    is_file,
    lacks_decoder,
    shrunk,
    true_clip,
)
from pixelproof.checks.judge import Judgement, judge
from pixelproof.checks.truth import TrueRow, Truth
from pixelproof.checks.violation import Violation
from pixelproof.frameworks import load_target
from pixelproof.reports.text import EXAMPLES
from pixelproof.runner.missing_packages import lacking, module_behind
from pixelproof.runner.to_finding import pictures_of
from pixelproof.worker.observe import observed_row

_LONG_BY_BYTES = Flaw(
    "the prompt is over the limit when the stand-in counts its text by the byte",
    "A real tokenizer makes far fewer tokens: give your model with --processor.",
)
_BOM = Flaw(
    "the file starts with a byte order mark",
    "Save it as UTF-8 without one.",
    only_explains=True,
)
ARRAY = Flaw(
    "the file is one JSON array, not JSON lines",
    "Write one row on each line, or give the file the suffix .json.",
    only_explains=True,
)
_ENLARGED = Flaw(
    "the processor enlarges an image that the row has shrunk",
    "Lower the processor's least area.",
    defect="second-resize",
)
_FORMS = {"uri": "file URIs", "data-url": "data URLs", "http": "URLs", "bytes": "bytes"}
_EFFECTS: dict[str, Effect] = {
    "crash": "crashes",
    "hang": "crashes",
    "refused": "crashes",
    "row-dropped": "lost",
}
_FRAMES_UNREAD = "the row arrives, but we cannot decode its video to compare; pip install av"
_reported = Counter[str]()  # by this worker; only the first few of a cause get thumbnails


class RowJudge:
    """Adds what becomes of the rows of one file to a tally."""

    def __init__(
        self, config: WorkerConfig, reader: Reader, file: Path, context: frozenset[str]
    ) -> None:
        self._config, self._reader, self._file = config, reader, file
        self._context = context | {"length-limit"} if reader.limit else context
        self._causes = Counter[str]()
        self.tally = Tally()

    def finish(self) -> Tally:
        """Return the tally of a chunk that need not be tried again."""
        _reported.update(self._causes)
        return self.tally

    def judge(self, row: UserRow, traced: TracedRow, *, at_start: bool = False) -> None:
        """Judge one row. `at_start` says that its error kept the job from starting."""
        observed = observed_row(traced.returned._replace(tensors=None, request=None, reward=None))
        if REFUSAL in traced.output + (observed.failure.traceback if observed.failure else ""):
            self._leave_unchecked(row, REMOTE)
            return
        if observed.failure and user_files.explains(observed.failure.summary):
            self._leave_unchecked(row, user_files.NEEDS_FILES)
            return
        if traced.is_withheld:
            self._report_withheld(row)
            return
        is_kept = not (observed.dropped or observed.failure)
        true_row = self._true_row(row)
        if is_kept and row.videos:
            observed, true_row = self._with_clips(row, observed, true_row)
        rows = () if observed.dropped else (observed,)
        truth, observation = Truth({row.number: true_row}, [row.number]), Observation(rows)
        judgement = judge(truth, replace(observation, output=traced.output), excuse_bad_rows=False)
        if not true_row.bad and (modules := self._missing_modules(row, judgement)):
            self._leave_unchecked(row, f"not run: {lacking(min(modules)).reason}")
            return
        if traced.unchecked and is_kept and (judgement.violations or row.stored.flaw):
            self._leave_unchecked(row, traced.unchecked)
            self._note_kept(row, traced)
            return
        found = list(self._violations(row, traced, true_row, judgement, at_start))
        if self._is_long_by_bytes(traced):
            self._report_long_by_bytes(row, traced)
            has_own_flaw = true_row.bad or (row.stored.flaw and not row.stored.flaw.only_explains)
            if not (is_kept or has_own_flaw):  # its length alone kept it out
                found = []
        if is_kept:
            found += self._of_kept_row(row, traced, is_harmed=bool(found))
            found += self._of_images(row, judgement)
        for finding, effect in {cause_of(pair[0]): pair for pair in found}.values():
            self._report(row, finding, effect, traced.tokens)
        self._count(row, traced, judgement)
        self._note_kept(row, traced)
        if not (traced.overlong or any(effect in FAILING for _, effect in found)):
            self._note_valid(row, traced)
            if row.videos and not true_row.clips:
                self._leave_unchecked(row, _FRAMES_UNREAD)

    def _missing_modules(self, row: UserRow, judgement: Judgement) -> set[str]:
        """Return the modules for whose absence the row failed. A decoder has its own advice."""
        if row.videos and lacks_decoder(self._config):
            return set()
        module = load_target(self._config.target).module
        return {module_behind(violation, module, "") for violation in judgement.violations} - {""}

    def _with_clips(
        self, row: UserRow, observed: Returned, true_row: TrueRow
    ) -> tuple[Returned, TrueRow]:
        """Add the expected frames. If we cannot decode them, do not compare the clips."""
        unread = observed._replace(clips=()), true_row
        if not all(can_decode(video[0]) for video in row.videos if is_file(video)):
            return unread
        returned = chain(observed.clips, repeat(ReturnedClip(())))
        try:
            clips = tuple(map(true_clip, row.videos, returned, repeat(true_row.traits[0])))
        except Exception:  # the framework's decoder reads what ours does not
            return unread
        small = tuple(map(shrunk, observed.clips))
        return observed._replace(clips=small), replace(true_row, clips=clips)

    def _report_withheld(self, row: UserRow) -> None:
        assert row.stored.flaw
        actual = "no request can be made of the row, so the framework never sees it"
        finding = plain_finding(
            self._config, self._file, row.number, row.stored.flaw, kind="malformed", actual=actual
        )
        self.tally.rows += 1
        self.tally.report(finding, "lost", row.id)

    def _leave_unchecked(self, row: UserRow, why: str) -> None:
        self.tally.affected.append(
            AffectedRow(str(self._file), row.number, "unchecked", why, row.id)
        )

    def _note_kept(self, row: UserRow, traced: TracedRow) -> None:
        if traced.group_key and not self._is_long_by_bytes(traced):
            key = traced.group_key, shape_of(row.record) if traced.tokens else None
            self.tally.kept.append(KeptRow(row.number, key, traced.tokens or 0, traced.is_scored))

    def _note_valid(self, row: UserRow, traced: TracedRow) -> None:
        self.tally.most_tokens = max(self.tally.most_tokens, traced.tokens or 0)
        self.tally.most_image_tokens = max(self.tally.most_image_tokens, traced.image_tokens)
        kind = row.stored.kind or ("image" if row.sources else "text")
        size = row.images[0].size if row.images else None
        media = {"image": row.images, "video": row.videos, "text-only": not row.sources}
        self.tally.media.update(name for name, has in media.items() if has)
        self.tally.valid.append(
            ValidRow(row.number, kind, size, None if row.stored.id is None else row.id)
        )

    def _count(self, row: UserRow, traced: TracedRow, judgement: Judgement) -> None:
        self.tally.rows += 1
        self.tally.images += judgement.images
        if traced.reward_seconds:
            self.tally.reward_seconds.append(traced.reward_seconds)
        if traced.tokens is not None:
            self.tally.count_tokens(traced.tokens, self._file, row.number)

    def _true_row(self, row: UserRow) -> TrueRow:
        surface, traits = self._config.surface, user_row_traits(row, self._context)
        resize = AnySize() if surface.resizes or surface.processor else None
        images = tuple(true_image(source, resize, traits) for source in row.images)
        own = [image.traits for image in images] + [traits | clip_traits(v) for v in row.videos]
        return TrueRow(row.stored.text, images, tuple(own) or (traits,))

    def _flaws(self, row: UserRow, traced: TracedRow, true_row: TrueRow) -> list[Flaw]:
        """List what may explain a lost or damaged row, the most likely first."""
        flaws = [self._reader.refusal if row.sources else None]
        flaws += row.stored.flaw, self._length_flaw(traced), traced.flaw
        flaws += [
            source.flaw._replace(only_explains=False) for source in row.sources if source.flaw
        ]
        flaws.append(CORRUPT if true_row.bad else None)
        files = (video for video in row.videos if is_file(video) and not is_array(video[0]))
        flaws.append(NO_DECODER if any(files) and lacks_decoder(self._config) else None)
        follows_start = row.number == 0 or "container:json" in self._context
        flaws.append(_BOM if follows_start and "bom" in self._context else None)
        flaws.append(ARRAY if "array" in self._context else None)
        given = {source.form.removesuffix("-localhost") for source in row.images}
        for form in sorted((given & _FORMS.keys()).difference(self._config.surface.forms)):
            reason = f"images given as {_FORMS[form]} are not read"
            flaws.append(Flaw(reason, "Refer to the image in another way.", only_explains=True))
        return [flaw for flaw in flaws if flaw]

    def _length_flaw(self, traced: TracedRow) -> Flaw | None:
        if not traced.overlong or self._is_long_by_bytes(traced):
            return None
        tokens, limit = traced.tokens, self._reader.limit
        count = f"It has {tokens} tokens, and the limit is {limit}. " if tokens else ""
        return Flaw(OVER_LIMIT, f"{count}Raise the limit, or shrink the row's images or text.")

    def _is_long_by_bytes(self, traced: TracedRow) -> bool:
        """Whether the row is too long for the stand-in, and may fit with a real tokenizer."""
        images_fit = traced.image_tokens < (self._reader.limit or 0)
        return traced.overlong and self._reader.stand_in and images_fit

    def _report_long_by_bytes(self, row: UserRow, traced: TracedRow) -> None:
        count = f"{traced.tokens} tokens" if traced.tokens else "too many tokens"
        actual = f"the stand-in counts {count}, and the limit is {self._reader.limit}"
        finding = plain_finding(
            self._config,
            self._file,
            row.number,
            _LONG_BY_BYTES,
            kind="too-large",
            actual=actual,
            status="advisory",
        )
        self._report(row, finding, "unchecked", traced.tokens)

    def _report(self, row: UserRow, finding: Finding, effect: Effect, tokens: int | None) -> None:
        # A library may quote a URL's password or query without the rest of it.
        urls = [source.value for source in row.sources if source.form == "http"]
        finding = without_secrets(finding, map(str, urls)) if urls else finding
        self.tally.report(finding, effect, row.id, tokens)

    def _violations(
        self,
        row: UserRow,
        traced: TracedRow,
        true_row: TrueRow,
        judgement: Judgement,
        at_start: bool,
    ) -> Iterator[tuple[Finding, Effect]]:
        for violation in judgement.violations:
            flaws = self._flaws(row, traced, true_row)
            finding = self._finding(in_users_words(violation, traced.output), flaws)
            if not finding.reference:
                references = (video[0].reference for video in row.videos)
                finding = changed(finding, reference=", ".join(references))
            yield finding, "stops" if at_start else _EFFECTS.get(violation.kind, "wrong")

    def _of_kept_row(
        self, row: UserRow, traced: TracedRow, *, is_harmed: bool
    ) -> Iterator[tuple[Finding, Effect]]:
        def finding(flaw: Flaw, kind: str, actual: str) -> Finding:
            return plain_finding(
                self._config, self._file, row.number, flaw, kind=kind, actual=actual
            )

        if not traced.group_key and (too_long := self._length_flaw(traced)):  # or it is rehearsed
            actual = traced.output or "the dataset keeps the row"
            yield (
                finding(too_long, "overlong-kept", actual),
                "wrong" if traced.is_cut else "crashes",
            )
        if traced.flaw and not row.stored.flaw:
            yield finding(traced.flaw, "malformed", traced.output), "wrong"
        for video in (video[0] for video in row.videos if video[0].flaw == CUT_SHORT):
            short = finding(CUT_SHORT, "frames-changed", "the row arrives with a shorter clip")
            yield changed(short, reference=video.reference), "wrong"
        arrived = zip(row.images, traced.returned.images, traced.areas, strict=False)
        for source, image, area in arrived:
            is_shrunk = source.max_pixels or "resize-to" in source.traits
            if is_shrunk and 2 * prod(image.size) < min(area, prod(source.size)):
                actual = "the image is shrunk to {}x{}, and then enlarged".format(*image.size)
                twice = finding(_ENLARGED, "resized", f"{actual} to {area:,} pixels")
                yield changed(twice, reference=source.reference), "wrong"
        flaw = row.stored.flaw
        if flaw and not (flaw.only_explains or is_harmed):
            if row.unread_column:
                flaw = flaw._replace(advice=f"{flaw.advice} Its {row.unread_column!r} is not read.")
            count = len(traced.returned.images)
            actual = f"the row is kept as it is, and arrives with {count or 'no'} image"
            yield finding(flaw, "malformed", actual + ("s" if count > 1 else "")), "wrong"
        elif not flaw and (column := row.unread_column):
            reason = f"the column {column!r} has an image that the framework does not read"
            unread = Flaw(reason, "If the model should see it, put it where the format has images.")
            warning = finding(unread, "pixels-missing", "the row arrives as text alone")
            yield changed(warning, status="advisory"), "advisory"

    def _of_images(self, row: UserRow, judgement: Judgement) -> Iterator[tuple[Finding, Effect]]:
        for (_, position), passed in judgement.passed.items():
            if position >= len(row.images):  # a frame, and a clip may well fade to black
                continue
            if blank := blanked(row.number, row.images[position], passed):
                yield changed(self._finding(blank[0], [blank[1]]), kind="blanked"), "wrong"
                continue
            if gone := vanished(row.number, passed):
                yield self._finding(gone[0], [gone[1]]), "wrong"
                continue
            for violation, flaw, effect in unintended(row.number, row.images[position], passed):
                finding = self._finding(violation, [flaw])
                yield changed(finding, status="new" if effect in FAILING else "advisory"), effect

    def _finding(self, violation: Violation, flaws: list[Flaw]) -> Finding:
        finding = changed(explained(self._config, violation, flaws), file=str(self._file))
        cause = cause_of(finding)
        self._causes[cause] += 1
        is_example = _reported[cause] + self._causes[cause] <= EXAMPLES
        return changed(finding, pictures=pictures_of(violation)) if is_example else finding
