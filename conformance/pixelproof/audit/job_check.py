"""What only a whole dataset decides: whether it has enough rows, and which defects it meets."""

from dataclasses import dataclass, field
from math import inf

from pixelproof.api.audit_result import FAILING, Effect
from pixelproof.api.conditions import meets
from pixelproof.api.data_format import MORE_ITEMS, Flaw, Reader
from pixelproof.audit.causes import plain_finding
from pixelproof.audit.own_class import LEFT_OUT
from pixelproof.audit.request import WorkerConfig
from pixelproof.audit.survey import Survey
from pixelproof.audit.tally import Tally

_TOO_FEW_ROWS = Flaw(
    "fewer rows are left than one batch needs", "Lower the batch size, or add rows."
)
_NO_VALIDATION = Flaw("no validation row is left", "Correct those rows, or raise the limit.")


@dataclass
class JobCheck:
    config: WorkerConfig
    reader: Reader
    tally: Tally
    dataset: list[Survey]
    _traits: set[str] = field(default_factory=set)
    _lengths: set[int] = field(default_factory=set)
    _rows_in_batches: int = 0
    _most_tokens: int = 0
    _most_image_tokens: int = 0

    def add(self, chunk: Tally) -> None:
        self._traits |= chunk.media
        self._most_tokens = max(self._most_tokens, chunk.most_tokens)
        self._most_image_tokens = max(self._most_image_tokens, chunk.most_image_tokens)
        self._lengths.update(row.tokens for row in chunk.kept if row.tokens)

    def check_training(self) -> None:
        """Call this before the rehearsal: a row that is lost later still fills a batch."""
        reader, self._rows_in_batches = self.reader, self._rows_left()
        makes_more = any(row.cause == MORE_ITEMS for row in self.tally.affected)
        left = min(inf if makes_more else self._rows_in_batches, reader.most_rows or inf)
        if reader.refusal and self.tally.refers_to_images:
            self._report(reader.refusal, "stops", "no row with an image or a clip can be read")
        if left < reader.batch_size:
            said = f"{left} rows are left, and the trainer demands a batch of {reader.batch_size}"
            self._report(_TOO_FEW_ROWS, "stops", said)

    def check_budget(self) -> None:
        """The longest row must fit a micro-batch, together with the longest answer."""
        budget, longest = self.reader.budget, self._most_tokens
        if not budget or not longest or longest + budget.answer <= budget.tokens:
            return
        least = self._most_image_tokens + 1 if self.reader.stand_in else longest
        is_certain = least + budget.answer > budget.tokens
        answer = f", and an answer up to {budget.answer:,}" if budget.answer else ""
        said = f"the row has {longest:,} tokens{answer}; a micro-batch takes {budget.tokens:,}"
        advice = f"Raise {budget.setting} until a micro-batch takes {longest + budget.answer}."
        flaw = Flaw("the longest row does not fit the token budget of a micro-batch", advice)
        if is_certain:
            self._report(flaw, "crashes", said)
        else:
            self._report(flaw, "advisory", f"{said}. A real tokenizer counts fewer.")

    def check_forecasts(self) -> None:
        """Report the known defects of the training step that the rehearsed rows lead to."""
        applies = {
            "equal-lengths": len(self._lengths) == 1 < self._rows_left(),
            "uneven-mini-batches": self._rows_left() < self._rows_in_batches,
        }
        traits = self._traits.union(trait for trait, is_true in applies.items() if is_true)
        waiting = {defect.id for defect in self.config.defects}  # a release may have fixed one
        for forecast in self.reader.forecasts:
            if forecast.defect in waiting and meets([frozenset(traits)], forecast.when):
                waiting.remove(forecast.defect)
                self._report(Flaw("", "", defect=forecast.defect), forecast.effect, forecast.actual)

    def check_validation(self) -> None:
        if self.reader.needs_validation and not self._rows_left():
            self._report(_NO_VALIDATION, "stops", "the trainer demands at least one")

    def _rows_left(self) -> int:
        files = {str(survey.file) for survey in self.dataset}
        own = (affected for affected in self.tally.affected if affected.file in files)
        lost = {(row.file, row.row) for row in own if row.effect == "lost" or row.cause == LEFT_OUT}
        return sum(survey.rows for survey in self.dataset) - len(lost)

    def _report(self, flaw: Flaw, effect: Effect, actual: str) -> None:
        finding = plain_finding(
            self.config,
            self.dataset[0].file,
            None,
            flaw,
            kind="refused" if effect == "stops" else "crash",
            actual=actual,
            status="new" if effect in FAILING else "advisory",
        )
        self.tally.report(finding, effect)
