"""Named cases, and the catalogue of cases and known defects in a folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.api.scenario import Data, Scenario
from pixelproof.api.surface import Target
from pixelproof.known.defects import Defect, Id, KnownFile, defects_of, ids_of
from pixelproof.known.documents import convert, read_toml

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the cases inside the package; a checkout keeps them at its top level.
BUNDLED = _PACKAGE / "cases" if (_PACKAGE / "cases").is_dir() else _PACKAGE.parents[1] / "cases"


class Case(Data, frozen=True, kw_only=True):
    """A stored scenario. Without a target it runs on any, and without surfaces on all."""

    id: Id
    description: str = ""
    source: str = ""
    target: str = ""
    surfaces: tuple[str, ...] = ()
    scenario: Scenario


@dataclass(frozen=True)
class NamedCase:
    case: Case
    handle: str  # what to type to run it again: a path, or the id of a bundled case


@dataclass(frozen=True)
class Catalogue:
    cases: tuple[NamedCase, ...] = ()
    defects: tuple[Defect, ...] = ()
    host: KnownFile = field(default_factory=KnownFile)  # the file that --known names
    bundled_ids: frozenset[str] = frozenset()

    def marks_fixed(self, defect: Defect) -> bool:
        """Whether the host lists the defect as fixed, under its own id or the shared one."""
        shared = (defect for defect in self.defects if defect.id in self.host.fixed)
        return defect.id in self.host.fixed or any(defect.id in ids_of(other) for other in shared)


def witness_case(defect: Defect) -> NamedCase:
    case = Case(
        id=defect.id,
        description=defect.explanation,
        source=defect.link,
        target=defect.target,
        surfaces=defect.surfaces,
        scenario=defect.witness,
    )
    return NamedCase(case, defect.id)


def regression_test(defect_id: str, own_cases: Path | None = None) -> Path | None:
    """Find the short test that was written for a defect, among a target's cases or the bundled."""
    file = Path("regressions", defect_id.replace("-", "_") + ".py")
    places = (folder / file for folder in (own_cases, BUNDLED) if folder)
    return next(filter(Path.is_file, places), None)


def read_known(path: Path) -> KnownFile:
    return convert(read_toml(path), KnownFile, path)


def with_host_file(bundled: Catalogue, path: Path) -> Catalogue:
    """Return the catalogue as a host's known-defect file changes it."""
    host = read_known(path)
    ids = frozenset(name for defect in bundled.defects for name in ids_of(defect))
    for name in host.fixed:
        if name not in ids:
            near = "".join(f" (is it {close!r}?)" for close in get_close_matches(name, ids, 1))
            raise UsageError(f"{path}: `fixed` names {name!r}, which is no bundled defect{near}")
    # A fixed defect excuses nothing, but its witness still runs.
    kept = [
        defect for defect in bundled.defects if host.extends or ids_of(defect) & set(host.fixed)
    ]
    return Catalogue(bundled.cases, (*kept, *host.defects), host, ids)


def read_catalogue(paths: Iterable[Path], *, by_id: bool = False) -> Catalogue:
    """Read every case file and known-defect file among `paths`, or anywhere under them."""
    cases: list[NamedCase] = []
    defects: list[Defect] = []
    for path in paths:
        for file in sorted(path.rglob("*.toml")) if path.is_dir() else [path]:
            document = read_toml(file)
            if document.keys() & set(KnownFile.__struct_fields__):
                defects += convert(document, KnownFile, file).defects
            else:
                case = convert(document, Case, file)
                cases.append(NamedCase(case, case.id if by_id else str(file)))
    return Catalogue(tuple(cases), tuple(defects))


def select_cases(
    wanted: Iterable[str], catalogue: Catalogue, targets: Sequence[Target]
) -> tuple[NamedCase, ...]:
    """Find the cases that the user named: files, folders, or ids from the catalogue."""
    by_id = {named.case.id: named for named in every_case(catalogue, targets)}
    chosen: list[NamedCase] = []
    for name in wanted:
        if name in by_id and not Path(name).exists():
            chosen.append(by_id[name])
        elif not Path(name).exists():
            raise UsageError(f"{name}: no such file, folder or case id; see `pixelproof list`")
        elif found := every_case(read_catalogue([Path(name)]), targets):
            chosen += found
        else:
            raise UsageError(f"{name}: contains no case; case files end in .toml")
    return tuple(chosen)


def every_case(catalogue: Catalogue, targets: Sequence[Target]) -> tuple[NamedCase, ...]:
    """Return the named cases, and each known defect's witness as a case under its id."""
    names = {"", *(target.name for target in targets)}
    defects = [defect for defect in catalogue.defects if defect.target not in names]
    defects += (defect for target in targets for defect in defects_of(target, catalogue.defects))
    return (*catalogue.cases, *map(witness_case, defects))
