"""The steps of `maxmargin fit`: read the table, choose a method, fit, and cross-validate."""

from collections import Counter
from typing import Any

from sklearn.base import is_classifier

from maxmargin.base.errors import warn
from maxmargin.classify.recognition import LEAST_ROWS, warn_of_lost_classes
from maxmargin.cli.embedding import check_embed
from maxmargin.cli.fitting.methods import (
    REGRESSORS,
    build_predictor,
    build_rbf_rival,
    choose_method,
)
from maxmargin.cli.reading import hold_whole, read_table
from maxmargin.cli.run import Run
from maxmargin.cli.values import parse_settings
from maxmargin.report.models import describe_model
from maxmargin.report.prediction_page import prediction_page
from maxmargin.report.scores import describe_choice, describe_scores, warn_of_weakness
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.fitting import fit_table
from maxmargin.table.groups import Groups, warn_of_deciding_identifier
from maxmargin.table.model import TableModel
from maxmargin.table.results.evaluation import Evaluation, evaluate_folds
from maxmargin.table.results.kernel_choice import KernelChoice, choose_kernel
from maxmargin.table.results.validation import Folds, is_series
from maxmargin.table.source import TableSource
from maxmargin.table.targets import Encoded, find_class


def fit_predictor(run: Run) -> None:
    """Fit a classifier or a regressor, and add the model, the summary and the report to the run."""
    given = run.arguments
    run.check_paths([given["table"]], [given["model"], given["report"]])
    check_embed(given)
    method, is_automatic = given["method"], given["method"] == "auto"
    needs_whole = "--group" if given["group"] else None
    table = read_table(
        run, given["table"], f"--method {method}" if method in REGRESSORS else needs_whole
    )
    if is_automatic:
        given["method"] = choose_method(given, table.sample)
        if given["method"] in REGRESSORS:
            table = hold_whole(run, table, "A regressor")
    model = build_predictor(given)
    rows, choice = _fit(run, model, table, is_automatic)
    evaluation = _cross_validate(run, model, table, rows, choice) if given["folds"] else None
    run.summary |= describe_model(model) | {"is_method_automatic": is_automatic}
    run.add_model(given["model"], model)
    title = f"Predicting {given['target']} from {given['table'].name}"
    run.add_report(lambda summary: prediction_page(title, summary, model, evaluation, table.sample))


def _fit(
    run: Run, model: TableModel, table: TableSource, is_automatic: bool
) -> tuple[Encoded, KernelChoice | None]:
    """Fit the model. Return the table's encoded sample, and how its kernel was chosen."""
    given, choice = run.arguments, None

    def prepare(encoder: TableEncoder, rows: Encoded) -> None:
        nonlocal choice
        assert rows.y is not None
        if given["method"] == "bmpm":
            given["positive"] = find_class(rows.y, model.estimator.pos_label)
            model.estimator.set_params(pos_label=given["positive"])
        if choice := _choose_kernel(given, model, table, is_automatic, encoder, rows):
            run.summary["kernel_choice"] = describe_choice(choice)
            if choice.reason:
                run.summary["kernel_choice"]["advice"] = "--kernel rbf may do better."
        if is_classifier(model) and min(given["folds"], *Counter(rows.y.tolist()).values()) < 2:
            model.estimator.set_params(probability=True)  # There will be no folds to calibrate on.

    groups = _read_groups(run, model, table)
    found = fit_table(model, table, prepare=prepare, groups=groups)
    if groups is None and not is_series(model):
        warn_of_deciding_identifier(model.encoder_, table.sample, found.rows)
    run.summary |= {"n_rows": found.n_used, "n_unused": len(table) - found.n_used}
    return found.rows, choice


def _choose_kernel(
    given: dict[str, Any],
    model: TableModel,
    table: TableSource,
    is_automatic: bool,
    encoder: TableEncoder,
    rows: Encoded,
) -> KernelChoice | None:
    """Give the model the better kernel, or say why it stays linear. Leave a named kernel alone."""
    is_set = "kernel" in parse_settings(given["settings"])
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
    assert rows.y is not None
    rival = build_rbf_rival(plain, has_two_values=len(set(rows.y.tolist())) == 2)
    choice = choose_kernel(model, rival, encoder, rows, table, given["folds"], given["seed"])
    if choice.kernel == "rbf":
        model.set_params(estimator=rival)
    return choice


def _read_groups(run: Run, model: TableModel, table: TableSource) -> Groups | None:
    """Read --group, whose column is then no feature."""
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


def _cross_validate(
    run: Run, model: TableModel, table: TableSource, rows: Encoded, choice: KernelChoice | None
) -> Evaluation | None:
    """Add the scores to the summary, reusing any predictions that the kernel's choice made."""
    try:
        folds = Folds.of(model, rows, run.arguments["folds"], run.arguments["seed"])
        evaluation = evaluate_folds(model, table, folds, choice.predictions if choice else None)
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
