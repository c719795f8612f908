"""`maxmargin fit`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from maxmargin.cli import options
from maxmargin.cli.methods import REGRESSORS, build_predictor, choose_method, curved_rival
from maxmargin.cli.options import option
from maxmargin.cli.run import Run, running

if TYPE_CHECKING:
    from maxmargin.table.groups import Groups
    from maxmargin.table.model import TableModel
    from maxmargin.table.results.evaluation import Evaluation
    from maxmargin.table.results.kernel_choice import KernelChoice
    from maxmargin.table.source import TableSource


def fit(
    table: options.Table,
    target: Annotated[str, option(about="The column to predict.", metavar="COLUMN")],
    model: Annotated[Path, option(about="Save the model here.", metavar="FILE")],
    method: Annotated[
        Literal["auto", "mpm", "bmpm", "mempm", "m4", "lsvr", "sksvr"],
        option(
            about="The last two predict a quantity. auto goes by the target. "
            "auto and bmpm pick a kernel."
        ),
    ] = "auto",
    coverage: Annotated[
        str | None, option(about="Add intervals that hold this share of quantities.", metavar="90%")
    ] = None,
    report: options.Report = None,
    folds: Annotated[
        int, option(about="Folds of cross-validation, or 0 for none.", metavar="N", min=0)
    ] = 5,
    group: Annotated[
        str | None,
        option(
            about="Keep rows that share this, such as a patient, in one fold.", metavar="COLUMN"
        ),
    ] = None,
    positive: Annotated[
        str | None, option(about="bmpm: the class to catch.", metavar="CLASS")
    ] = None,
    min_specificity: Annotated[
        float | None, option(about="bmpm: the least accuracy on the other class.", metavar="X")
    ] = None,
    confidence: Annotated[
        float | None,
        option(about="bmpm: meet that on new rows with this probability.", metavar="X"),
    ] = None,
    bound: Annotated[
        str | None, option(about="bmpm: empirical or worst_case.", metavar="KIND")
    ] = None,
    ridge: Annotated[
        float | None, option(about="mpm, bmpm, mempm: the ridge.", metavar="X")
    ] = None,
    class_weight: Annotated[
        str | None, option(about="m4: balanced evens out the classes.", metavar="KIND")
    ] = None,
    tube_scale: Annotated[
        float | None, option(about="lsvr: the tube's half-width.", metavar="X")
    ] = None,
    neighborhood: Annotated[
        str | None, option(about="lsvr: nearest, centered or causal.", metavar="KIND")
    ] = None,
    lags: Annotated[
        int,
        option(
            about="Also predict from the target's last N rows. See the forecast command too.",
            metavar="N",
            min=0,
        ),
    ] = 0,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    embed: options.Embed = None,
    vectors: options.Vectors = None,
    scale: options.Scale = "auto",
    kernel: options.Kernel = None,
    view: options.View = None,
    gamma: options.Gamma = None,
    landmarks: options.Landmarks = None,
    cost: options.Cost = None,
    settings: options.Set = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    skip_rows: options.SkipRows = None,
    skip_footer: options.SkipFooter = None,
    quotes: options.Quotes = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn to predict a column, cross-validate, and save the model.

    Example: maxmargin fit patients.csv --target outcome --model outcome.model
    """
    with running(locals()) as run:
        from maxmargin.cli.embedding import check_embed
        from maxmargin.cli.reading import hold_whole, read_table
        from maxmargin.report.models import describe_model
        from maxmargin.report.prediction_page import prediction_page

        run.check_paths([table], [model, report])
        check_embed(run.arguments)
        is_automatic = method == "auto"
        needs_whole = f"--method {method}" if method in REGRESSORS else "--group" if group else None
        source = read_table(run, table, needs_whole)
        if is_automatic:
            run.arguments["method"] = choose_method(run.arguments, source.sample)
            if run.arguments["method"] in REGRESSORS:
                source = hold_whole(run, source, "A regressor")
        fitted = build_predictor(run.arguments)
        evaluation = _fit(run, fitted, source, is_automatic)
        run.summary |= describe_model(fitted) | {"is_method_automatic": is_automatic}
        run.add_model(model, fitted)
        title = f"Predicting {target} from {table.name}"
        run.add_report(
            lambda summary: prediction_page(title, summary, fitted, evaluation, source.sample)
        )


def _choose_kernel(
    given: dict[str, Any],
    model: "TableModel",
    table: "TableSource",
    is_automatic: bool,
    encoder: Any,
    rows: Any,
) -> "KernelChoice | None":
    """Give the model the better kernel, or say why it stays linear. A named one needs neither."""
    from maxmargin.table.results.kernel_choice import KernelChoice, choose_kernel

    is_set = any(setting.startswith("kernel=") for setting in given["settings"] or [])
    if given["kernel"] or is_set or model.estimator.kernel != "linear":
        return None
    plain = given | {"settings": None}
    # A kernel's worst case is too hopeful to replace the linear one unasked.
    compares = is_automatic or (given["method"] == "bmpm" and given["bound"] != "worst_case")
    is_changed = build_predictor(plain).estimator.get_params() != model.estimator.get_params()
    for is_barred, cause in [
        (not compares, "--bound worst_case" if given["bound"] else f"--method {given['method']}"),
        (given["cost"] is not None, "-C"),
        (is_changed, "--set"),
    ]:
        if is_barred:
            return KernelChoice("linear", f"no other is tried with {cause}")
    rival = curved_rival(plain, has_two_values=len(set(rows.y.tolist())) == 2)
    choice = choose_kernel(model, rival, encoder, rows, table, given["folds"], given["seed"])
    if choice.kernel == "rbf":
        model.set_params(estimator=rival)
    return choice


def _read_groups(run: Run, model: "TableModel", table: "TableSource") -> "Groups | None":
    """Read --group, whose column is then no feature."""
    from sklearn.base import is_classifier

    from maxmargin.table.groups import Groups
    from maxmargin.table.results.validation import is_series

    if (name := run.arguments["group"]) is None:
        return None
    if is_series(model):
        raise ValueError("A series is judged in time order, so --group does not apply to it.")
    if table.head.find(name) == table.head.find(str(model.target)):
        raise ValueError("--group names the target. Name the column that tells who a row is of.")
    is_own_folds = getattr(model.estimator, "n_folds", None) is not None
    if is_own_folds or (is_classifier(model) and run.arguments["folds"] < 2):
        raise ValueError("--group keeps to the folds of --folds, so it needs two, and no n_folds.")
    groups = Groups.read(table.sample, name)
    model.set_params(ignore=[*model.ignore, name])
    run.summary["group"] = {"column": name, "n_groups": int(groups.codes.max()) + 1}
    return groups


def _fit(
    run: Run, model: "TableModel", table: "TableSource", is_automatic: bool
) -> "Evaluation | None":
    """Fit, cross-validate and summarise."""
    from sklearn.base import is_classifier

    from maxmargin.base.errors import warn
    from maxmargin.classify.recognition import LEAST_ROWS, warn_of_lost_classes
    from maxmargin.report.scores import describe_choice, describe_scores, warn_of_weakness
    from maxmargin.table.fitting import fit_table
    from maxmargin.table.groups import warn_of_deciding_identifier
    from maxmargin.table.results.evaluation import evaluate_folds
    from maxmargin.table.results.validation import Folds, is_series
    from maxmargin.table.targets import find_class

    n_folds, seed, tried = run.arguments["folds"], run.arguments["seed"], None

    def prepare(encoder: Any, rows: Any) -> None:
        nonlocal tried
        if run.arguments["method"] == "bmpm":
            run.arguments["positive"] = find_class(rows.y, model.estimator.pos_label)
            model.estimator.set_params(pos_label=run.arguments["positive"])
        if choice := _choose_kernel(run.arguments, model, table, is_automatic, encoder, rows):
            run.summary["kernel_choice"], tried = describe_choice(choice), choice.predictions
            if choice.reason:
                run.summary["kernel_choice"]["advice"] = "--kernel rbf may do better."
        if is_classifier(model) and min(n_folds, *Counter(rows.y.tolist()).values()) < 2:
            model.estimator.set_params(probability=True)  # There will be no folds to give them.

    groups = _read_groups(run, model, table)
    found = fit_table(model, table, prepare=prepare, groups=groups)
    if groups is None and not is_series(model):
        warn_of_deciding_identifier(model.encoder_, table.sample, found.rows)
    run.summary |= {"n_rows": found.n_used, "n_unused": len(table) - found.n_used}
    if not n_folds:
        return None
    try:
        evaluation = evaluate_folds(model, table, Folds.of(model, found.rows, n_folds, seed), tried)
    except ValueError as error:
        where = " on a sample of the rows" * (len(table.sample) < len(table))
        warn(f"The model is fitted, but cannot be cross-validated{where}. {error}")
        return None
    run.summary["scores"] = describe_scores(evaluation, model)
    warn_of_weakness(run.summary["scores"])
    if model.estimator.kernel == "linear":  # With any other, the estimator has checked.
        missed = [c for c in run.summary["scores"].get("classes", []) if c["accuracy"] == 0]
        names = [c["class"] for c in missed if c["n_rows"] >= LEAST_ROWS]
        warn_of_lost_classes(names, "Try --kernel rbf, or add rows or better columns.")
    return evaluation
