"""Which spellings are one label, category or source: `Yes` and `yes` are, `K` and `k` are not."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from dataworth.errors import InputError

PUNCTUATION = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---", "\u200b\ufeff\0"
)
SHORT_WORDS = {"no", "ok", "on", "up", "ja", "si", "sí", "да"}
INITIALS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
NUMERAL = re.compile(r"\+?(-?)0*(\d+)(?:(\.\d*[1-9])0*|\.0+|,00?)?")
WHOLE = re.compile(r"[+-]?(0|[1-9]\d*)(\.0+|,00?)?")
LETTERS = re.compile(r"[^\W\d_]+")
GENOTYPE = re.compile(r"(?:(.)\1+)+")
SLIP = 0.1  # a spelling this much rarer than another may be a slip for it


def merge_spellings(
    counts: Mapping[str, int], what: str, merge: bool | None, notes: list[str], stop: bool = True
) -> dict[str, str]:
    """Each spelling's usual one, given how often each occurs. `notes` gets every merge.

    `merge` is `data.merge_spellings`. A rare spelling that may or may not be a slip stops the run,
    or without `stop` stays apart. `what` opens the messages, as in "Column 'y'".
    """
    usual = {spelling: spelling for spelling in counts}
    families = defaultdict(list)
    for spelling in sorted(counts if merge is not False else (), key=lambda s: -counts[s]):
        families[family(spelling)].append(spelling)
    initials = any(families.keys() <= letters for letters in INITIALS)
    fractions = any("." in name and NUMERAL.fullmatch(name) for name in families)
    merged, apart = [], []
    for spellings in (spellings for spellings in families.values() if len(spellings) > 1):
        forms = defaultdict(list)
        for spelling in spellings:
            forms[_tidy(spelling)].append(spelling)
        groups = list(forms.values())
        if merge or initials or _alike(list(forms), fractions):
            groups = [spellings]
        usual |= {spelling: group[0] for group in groups for spelling in group}
        merged += [_counted(group, counts, " = ") for group in groups if len(group) > 1]
        if len(groups) > 1:
            apart.append(_counted([group[0] for group in groups], counts, " and "))
            rare = counts[groups[1][0]] <= SLIP * counts[groups[0][0]]
            if stop and rare and all(map(_ordinary, forms)):
                raise InputError(
                    f"{what} has {apart[-1]}, which may or may not be the same: give "
                    "data.merge_spellings=true or false."
                )
    if merged:
        notes.append(f"{what}: merged {'; '.join(merged)} (data.merge_spellings=false stops this).")
    if apart:
        notes.append(f"{what}: kept apart {'; '.join(apart[:10])}{'; ...' * (len(apart) > 10)}.")
    return usual


def fold(spelling: str) -> str:
    """In lower case, with plain spaces and punctuation. Categories are ordered by this."""
    return re.sub(r"^([+-]?\d+)(\.0+|,00?)$", r"\1", _tidy(spelling).lower())


def family(spelling: str) -> str:
    """Equal for any two spellings that might mean the same, such as `038` and `38.0`."""
    folded = fold(spelling)
    return "".join(number.groups("")) if (number := NUMERAL.fullmatch(folded)) else folded


def _tidy(spelling: str) -> str:
    """Without the differences that never carry meaning."""
    text = " ".join(unicodedata.normalize("NFKC", spelling).translate(PUNCTUATION).split())
    text = text[1:] if text.startswith(("'-", "'+", "'=", "'@")) else text  # a spreadsheet's guard
    return text.removesuffix(".") or text


def _alike(forms: list[str], fractions: bool) -> bool:
    """Whether they differ only as `1` and `1.0` do among whole numbers, or in a word's case."""
    if NUMERAL.fullmatch(forms[0]):
        return len(forms) <= 2 and not fractions and all(map(WHOLE.fullmatch, forms))
    irregular = sum(not _ordinary(form) for form in forms)  # such as McDonald, or aBcDe
    runs = zip(*map(LETTERS.findall, forms), strict=False)
    words = [run[0].lower() for run in runs if len(set(run)) > 1]
    shortest = 5 if irregular else 3
    return irregular <= 1 and any(len(word) >= shortest or word in SHORT_WORDS for word in words)


def _ordinary(form: str) -> bool:
    """Whether it is cased as words are, and is no genotype such as `AAbb` or `aa`."""
    runs = LETTERS.findall(form)
    cased = all(run in (run.lower(), run.upper(), run.capitalize()) for run in runs)
    return cased and not (runs and GENOTYPE.fullmatch("".join(runs).lower()))


def _counted(spellings: list[str], counts: Mapping[str, int], link: str) -> str:
    return link.join(f"{spelling[:40]!r} ({counts[spelling]:,})" for spelling in spellings)
