"""Finding which column plays which role."""

from collections.abc import Collection, Mapping

from recproof.data.names import column_called, named_like
from recproof.data.reading.source import Source
from recproof.errors import InputError, examples, unknown

NONE = "none"


def find_roles(
    source: Source,
    roles: Mapping[str, str | None],
    required: Collection[str] = (),
    names: Mapping[str, str] | None = None,
    flagless: Collection[str] = (),
) -> dict[str, str]:
    """The column for each role that has one. `roles` maps each role to a chosen column, or None.

    `names` gives the usual names of further roles. No flag can choose a column for the
    `flagless` roles, so messages say to rename it.
    """
    columns = source.table.columns
    found: dict[str, str] = {}
    for role, chosen in roles.items():
        if chosen and chosen != NONE:
            if (column := column_called(chosen, columns)) is None:
                raise unknown(f"column in {source.name}:", chosen, columns)
            found[role] = column
    for role in (role for role, chosen in roles.items() if not chosen):
        free = [column for column in columns if column not in found.values()]
        matches = named_like(role, free, (names or {}).get(role))
        if len(matches) > 1:
            fix = "Rename or drop all but one" if role in flagless else f"Choose one with --{role}"
            raise InputError(
                f"More than one column of {source.name} could be the {role}: "
                f"{', '.join(matches)}.\n{fix}."
            )
        if matches:
            found[role] = matches[0]
    for role in (role for role in required if role not in found):
        raise no_column(source, role)
    return {role: found[role] for role in roles if role in found}


def no_column(source: Source, role: str) -> InputError:
    """The error for a table in which no column plays a role."""
    if source.headerless:
        cells = (f"{n} {examples(column, 1)}" for n, column in enumerate(source.table, 1))
        return InputError(
            f"{source.name} has no header, so it can't tell which column is the {role}.\n"
            f"  Its first row has: {', '.join(f'column {cell}' for cell in cells)}\n"
            "Add a header, or give the columns' numbers, as in --user 1 --item 2 --time 4."
        )
    return InputError(
        f"{source.name} has no column that looks like the {role}.\n"
        f"  It has: {examples(source.table.columns, 40)}\nName the column with --{role}."
    )
