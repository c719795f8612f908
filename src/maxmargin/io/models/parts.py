"""Between a model's objects and the parts that the schema lists. Nothing else passes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from maxmargin.io.models.fields import Check, Omissible
from maxmargin.io.models.schema.estimators import ESTIMATORS, EstimatorSchema
from maxmargin.io.models.schema.records import RECORDS
from maxmargin.io.models.values import NewerReleaseError, Part

_NAMES = {entry.kind: name for table in (RECORDS, ESTIMATORS) for name, entry in table.items()}


def take_apart(value: Any) -> Any:
    """Return the value with a `Part` in place of each object that the schema lists."""
    if (name := _NAMES.get(type(value))) is None:
        return _map_items(take_apart, value)
    if name in ESTIMATORS:
        fields = _fields_of(value, ESTIMATORS[name])
    else:
        record = RECORDS[name]
        pairs = zip(record.fields.items(), record.values_of(value), strict=True)
        fields = {
            field: item
            for (field, check), item in pairs
            if item is not None or not isinstance(check, Omissible)
        }
    return Part(name, take_apart(fields))


def assemble(value: Any) -> Any:
    """Return the value with an object in place of each `Part`, whose fields are checked first."""
    if not isinstance(value, Part):
        return _map_items(assemble, value)
    if value.kind in ESTIMATORS:
        return _make_estimator(ESTIMATORS[value.kind], assemble(value.fields))
    if value.kind not in RECORDS:
        raise NewerReleaseError("a part called", value.kind)
    record, fields = RECORDS[value.kind], assemble(value.fields)
    _check(fields, record.fields)
    return (record.make or record.kind)(*map(fields.get, record.fields))


def _map_items(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    return list(map(function, value)) if isinstance(value, list) else value


def _fields_of(estimator: Any, entry: EstimatorSchema) -> dict[str, Any]:
    held = estimator.__getstate__()
    fields = {"parameters": {name: getattr(estimator, name) for name in entry.parameters.split()}}
    if next(iter(entry.state.values()))[0] in held:
        fields["results"] = {name: held[name] for name in entry.results if name in held}
        fields |= {name: held[attr] for name, (attr, _) in entry.state.items() if attr in held}
    return fields


def _make_estimator(entry: EstimatorSchema, fields: dict[str, Any]) -> Any:
    parameters = fields.pop("parameters")
    _refuse_unknown(parameters, entry.parameters.split())
    estimator = entry.kind(**parameters)
    if fields:  # It is fitted.
        results = fields.pop("results")
        _check(results, entry.results)
        _check(fields, {name: check for name, (_, check) in entry.state.items()})
        vars(estimator).update(results | {entry.state[n][0]: v for n, v in fields.items()})
    return estimator


def _check(fields: dict[str, Any], checks: Mapping[str, Check]) -> None:
    _refuse_unknown(fields, checks)
    for name, check in checks.items():
        if not (check(fields[name]) if name in fields else isinstance(check, Omissible)):
            raise ValueError(f"its field {name!r} is missing, or is not what it must be")


def _refuse_unknown(fields: dict[str, Any], known: Iterable[str]) -> None:
    if unknown := fields.keys() - known:
        raise NewerReleaseError("a field called", min(unknown))
