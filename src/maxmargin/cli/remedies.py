"""The options that settle what the library complains of."""

from maxmargin.base.errors import RowsWarning
from maxmargin.table.notes import Note
from maxmargin.table.remedies import Remedy

_WITH_OPTIONS = {
    Remedy.NOT_A_NUMBER: (
        "Correct it, or use --missing TEXT if that means a missing value. If the row is not data, "
        "use --skip-rows or --skip-footer. When fitting, --categorical or --ignore also settles it."
    ),
    Remedy.MIXED_FORMS: "Make them agree, or leave it out with --ignore.",
    Remedy.MIXED_CURRENCIES: "Convert them to one, or leave it out with --ignore.",
    Remedy.DECIMAL_MARK: "Name the decimal mark with --decimal point or --decimal comma.",
    Remedy.MANY_CATEGORIES: "Leave it out with --ignore.",
    Remedy.MAYBE_DATES: "Settle it with --ignore or --numeric.",
    Remedy.NO_FEATURES: (
        "Use --numeric or --categorical for one that was misjudged, --text for words, --delimiter "
        "if the columns were not told apart, or --lags for a series."
    ),
    Remedy.MANY_CLASSES: "To predict a quantity, use a regressor (--method lsvr or sksvr).",
    Remedy.MOVED_MODEL: "Name a folder with the original files: --embed FOLDER.",
    Remedy.DATE_COLUMN: "Name the column with --date. For a series with no dates, use fit --lags.",
    Remedy.BY: "Name it with --by.",
    Remedy.SUM_REPEATS: "Sum the rows of each date, or tell the series apart with --by.",
    Remedy.FORECAST: "maxmargin forecast goes by the dates, and takes several series with --by.",
    Remedy.GROUP: "Name it with --group, which keeps its rows in one fold.",
    Remedy.ENCODING: "Name its encoding with --encoding.",
    Remedy.SHEET: "Name one with --sheet.",
    Remedy.HEADER: "Say which with --header or --no-header.",
    Remedy.SHORT_HEADER: (
        "Name every column, put numbers that hold the delimiter in quotes, or name the delimiter "
        "with --delimiter."
    ),
    Remedy.LONG_ROW: (
        "Put cells that hold the delimiter in quotes, or name the delimiter with --delimiter."
    ),
    Remedy.STRAY_QUOTE: "Use --no-quotes if the mark is only a character, or --quotes if not.",
    Remedy.LONE_NUMBER: 'Use --delimiter "," for several cells, or --delimiter ";" for one.',
}


def reword(message: object) -> str:
    """Return an error's or a warning's text, ending in the option that settles it if it has one."""
    if isinstance(message, RowsWarning):
        return message.counted_from(1)
    if (remedy := getattr(message, "remedy", None)) is None:
        return str(message)
    return str(message).removesuffix(remedy.value) + _WITH_OPTIONS[remedy]


def word_note(note: Note) -> str:
    """Return what a reader did, with the option that overrules it if there is one."""
    option = f" (see --{note.setting.replace('_', '-')})" if note.setting else ""
    return f"{note.text}{option}."
