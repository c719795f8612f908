"""What settles a problem with a table, in the words for a Python user. The command has its own."""

from enum import Enum, unique


@unique
class Remedy(Enum):
    """The last sentence of an `InputError` or a warning."""

    NOT_A_NUMBER = (
        "Correct it, or empty the cell. When fitting, categorical= or ignore= also settles it."
    )
    MIXED_FORMS = "Make them agree, or leave it out with ignore=."
    MIXED_CURRENCIES = "Convert them to one, or leave it out with ignore=."
    DECIMAL_MARK = "Convert the column to numbers first."
    MANY_CATEGORIES = "Leave it out with ignore=."
    MAYBE_DATES = "Settle it with ignore= or numeric=."
    NO_FEATURES = (
        "Use numeric= or categorical= for one that was misjudged, text= for words, or lags= for a "
        "series."
    )
    MANY_CLASSES = "To predict a quantity, use a regressor."
    MOVED_MODEL = "Name a folder with the original files: model.set_params(embed=folder)."
    DATE_COLUMN = "Name the column with date=. If the dates are a frame's index, reset that."
    BY = "Pass it as by=."
    SUM_REPEATS = "Sum the rows of each date, or tell the series apart with by=."
    FORECAST = "Forecaster goes by the dates, and takes several series."
    GROUP = "Keep its rows in one fold."
    ENCODING = "Name its encoding."
    SHEET = "Name one."
    HEADER = "Say which."
    SHORT_HEADER = "Name every column, quote the numbers, or name the delimiter."
    LONG_ROW = "Put cells that hold the delimiter in quotes, or name the delimiter."
    STRAY_QUOTE = "Remove the mark if it is a stray one."
    LONE_NUMBER = "Name the delimiter."
