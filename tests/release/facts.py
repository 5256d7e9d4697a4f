"""The format of a snapshot, and which differences between two snapshots break a caller.

A line is `subject: trait; trait`, and a trait is a verb with its values, as in `takes int | None`.
The last word of a subject names a part, such as a parameter, of whatever the words before it name.
Every subject and every value of a release must stay, and new ones may come, with these exceptions:

- `required` may go. It may not come to anything that a caller of the release uses.
- `max` may rise and `min` may fall. Either may go.
- `gives` may gain a quoted constant, but not a type, which a caller of the release would not expect.
"""

import operator
from decimal import Decimal

_LOOSER = {"max": operator.ge, "min": operator.le}


def fact(subject, *traits):
    """One line. A trait that is empty or false is left out."""
    return f"{subject}: {'; '.join(trait for trait in traits if trait)}".rstrip()


def trait(verb, values):
    values = list(dict.fromkeys(map(str, values)))
    return values and f"{verb} {' | '.join(values)}"


def bounds(low, high):
    return low is not None and f"min {low}", high is not None and f"max {high}"


def breaks(released, current):
    """A sentence for each way in which the lines of `current` break those of `released`."""
    old, new = _parse(released), _parse(current)
    found = []
    for subject, traits in old.items():
        if subject in new:
            found += [f"{subject}: {change}" for change in _changes(traits, new[subject])]
        else:
            found.append(f"{subject}: is gone")
    for subject, traits in new.items():
        in_use = subject in old or subject.rpartition(" ")[0] in old
        if in_use and "required" in traits and "required" not in old.get(subject, {}):
            found.append(f"{subject}: is now required")
    return found


def _changes(old, new):
    for verb, values in old.items():
        now = new.get(verb, set())
        if verb in _LOOSER:
            kept = all(_LOOSER[verb](Decimal(bound), Decimal(was)) for bound in now for was in values)
        else:
            kept = verb == "required" or values <= now
        if verb == "gives" and any("'" not in value for value in now - values):
            kept = False
        if not kept:
            was, has = (f"`{trait(verb, sorted(each)).strip()}`" if each else "" for each in (values, now))
            yield f"had {was}, and now {f'has {has}' if has else 'does not'}"


def _parse(lines):
    subjects = {}
    for line in lines:
        subject, _, traits = f"{line} ".partition(": ")
        verbs = subjects.setdefault(subject, {})
        for each in filter(None, traits.strip().split("; ")):
            verb, _, values = each.partition(" ")
            verbs.setdefault(verb, set()).update(values.split(" | "))
    return subjects
