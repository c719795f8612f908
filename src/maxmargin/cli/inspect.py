"""`maxmargin inspect`."""

from maxmargin.cli import options
from maxmargin.cli.run import running


def inspect(
    model: options.SavedModel,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Say what a saved model is, which columns it uses and how it did.

    Example: maxmargin inspect outcome.model
    """
    with running(locals(), summary_is_the_result=True) as run:
        from maxmargin.io.models.archive import load
        from maxmargin.report.models import describe_model

        loaded = load(model)
        run.summary = getattr(loaded, "summary_", {}) | describe_model(loaded)
        run.summary["notes"] = [
            f"Warning when fitted: {w}" for w in run.summary.get("warnings", [])
        ]
