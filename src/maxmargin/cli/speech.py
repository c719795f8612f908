"""`maxmargin speech`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from maxmargin.cli import options
from maxmargin.cli.options import option
from maxmargin.cli.run import Run, running, say

if TYPE_CHECKING:
    from maxmargin.report.speech import Finding
    from maxmargin.speech import SpeechDetector

_SETTINGS = ("sensitivity", "min_speech", "min_pause", "padding", "max_length", "method")


def _seconds(about: str) -> Any:
    return option(about=about, metavar="SECONDS")


def speech(
    audio: Annotated[
        list[Path], typer.Argument(help="Audio or video files, such as WAV, MP3, M4A or MP4.")
    ],
    output: Annotated[
        Path | None,
        option(
            "-o",
            "--output",
            about="A .txt, .csv, .json, .rttm or audio file, or a folder for a file each.",
            metavar="PATH",
            parser=options.output_path,
        ),
    ] = None,
    kind: Annotated[
        Literal["labels", "csv", "json", "rttm", "audio"] | None,
        option("--format", about="The default is what -o ends in, or Audacity labels."),
    ] = None,
    report: options.Report = None,
    sensitivity: Annotated[
        float | None, option(about="From 0 to 1. More keeps fainter speech. [0.5]", metavar="X")
    ] = None,
    min_speech: Annotated[float | None, _seconds("The shortest speech. [0.1]")] = None,
    min_pause: Annotated[float | None, _seconds("The shortest pause. [0.35]")] = None,
    padding: Annotated[float | None, _seconds("Added at both ends of a segment. [0.03]")] = None,
    max_length: Annotated[float | None, _seconds("Split longer segments at a pause.")] = None,
    method: Annotated[
        Literal["maxmargin", "svrmmc", "svrmkc"] | None,
        option(about="The svr methods are Zhang and Wu's, for research."),
    ] = None,
    model: Annotated[
        Path | None, option(about="Save what one recording teaches here.", metavar="FILE")
    ] = None,
    detector: Annotated[
        Path | None, option(about="Use a saved model, and learn nothing.", metavar="FILE")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find the speech in recordings, learning from each one alone.

    Example: maxmargin speech interview.mp3 -o interview.txt --report interview.html
    """
    with running(locals()) as run:
        from maxmargin.io.audio.segments import name_apart, write_segments
        from maxmargin.report.speech import speech_page

        paths = list(dict.fromkeys(audio))
        if model and (detector or len(paths) > 1):
            raise ValueError(
                "--model saves what one recording teaches. Name one, and no --detector."
            )
        form, folder = _plan_output(output, kind, len(paths))
        inputs = [*paths, *([detector] if detector else [])]
        run.check_paths(inputs, [None if folder else output, model, report])
        finder = _make_detector(run)
        stems, findings, errors = name_apart(paths), [], []
        for path in paths:
            try:
                finding = _find(path, finder, is_fitted=detector is not None)
                if folder:
                    _write_in_folder(run, finding, folder / stems[path], form, inputs)
                findings.append(finding)
            except (ValueError, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else None
                errors.append(f"{path}: {f'{cause}.' if cause else error}")
                say(f"Error: {errors[-1]}")
        run.summary |= {"recordings": [f.describe() for f in findings], "errors": errors}
        if findings:
            run.add_model(model, finder)
            run.add_report(lambda summary: speech_page(summary, findings))
        if findings and not folder and form == "audio":
            sound, suffix = findings[0].audio, Path(str(output)).suffix
            cut = (chunk for _, chunk in sound.cut(findings[0].segments))
            run.add_output(lambda stream: sound.write(cut, stream, suffix))
        elif findings and not folder:
            found = {str(finding.audio.path): finding.segments for finding in findings}
            run.add_output(lambda stream: write_segments(found, stream, form))
    if errors:
        raise typer.Exit(2)


def _plan_output(output: Path | None, kind: str | None, n_files: int) -> tuple[str, Path | None]:
    """Return the format, and the folder if each recording gets its own files."""
    from maxmargin.io.audio.files import AUDIO_SUFFIXES
    from maxmargin.io.audio.segments import SUFFIXES

    if output is None or str(output) == "-":
        if kind == "audio":
            raise ValueError("--format audio needs -o, with a folder or an audio file's name.")
        return kind or "labels", None
    kinds = {suffix: name for name, suffix in SUFFIXES.items()} | dict.fromkeys(
        AUDIO_SUFFIXES, "audio"
    )
    implied = kinds.get(output.suffix.lower())
    is_new_folder = not (output.suffix or output.exists()) and (n_files > 1 or kind == "audio")
    if output.is_dir() or is_new_folder or isinstance(output, options.FolderPath):
        return kind or "labels", output
    if output.suffix.lower() in (".m4a", ".aac", ".opus", ".aif", ".aiff", ".wma", ".xlsx"):
        raise ValueError(f"Cannot write {output.suffix} files. Name one of: {', '.join(kinds)}.")
    kind = kind or implied or "labels"
    if (kind == "audio") != (implied == "audio"):
        raise ValueError(f"--format {kind} cannot be written to {output}. Name another file.")
    if kind == "audio" and n_files > 1:
        raise ValueError("For the audio of several recordings, give --format audio -o FOLDER.")
    return kind, None


def _make_detector(run: Run) -> "SpeechDetector":
    from maxmargin.io.models.archive import load
    from maxmargin.speech import SpeechDetector
    from maxmargin.speech.detector import check_parameters

    given = run.arguments
    finder = (
        load(given["detector"]) if given["detector"] else SpeechDetector(random_state=given["seed"])
    )
    if not isinstance(finder, SpeechDetector):
        raise ValueError(
            f"{given['detector']} holds a {type(finder).__name__}, not a speech detector."
        )
    if given["detector"] and given["method"]:
        raise ValueError("--method says how to learn, so it does not apply with --detector.")
    finder.set_params(**{name: given[name] for name in _SETTINGS if given[name] is not None})
    check_parameters(finder)  # Once, and not as a failure of every file.
    return finder


def _find(path: Path, finder: "SpeechDetector", is_fitted: bool) -> "Finding":
    from maxmargin.base.progress import stage
    from maxmargin.io.audio.files import AudioFile
    from maxmargin.report.speech import Finding
    from maxmargin.speech.detector import listen

    audio = AudioFile.of(path)
    with stage(f"Listening to {path.name!r}", audio.n_samples or None, hide_inner=True) as advance:

        def chunks() -> Iterator[Any]:
            for chunk in audio.chunks():
                advance(len(chunk))
                yield chunk

        if is_fitted:
            return Finding(audio, *listen(finder, chunks(), audio.sample_rate))
        finder.fit(chunks(), audio.sample_rate)
    return Finding(audio, finder.scores_, finder.segments_)


def _write_in_folder(run: Run, found: "Finding", stem: Path, form: str, inputs: list[Path]) -> None:
    """Write at once, so that an interrupted batch keeps what it has done."""
    from maxmargin.base.errors import warn
    from maxmargin.io.atomic import replace_file
    from maxmargin.io.audio.segments import SUFFIXES, write_segments

    stem.parent.mkdir(exist_ok=True)
    if form != "audio":
        run.check_paths(inputs, [path := Path(f"{stem}{SUFFIXES[form]}")])
        with replace_file(path) as stream:
            write_segments({str(found.audio.path): found.segments}, stream, form)
        return
    for number, parts in groupby(found.audio.cut(found.segments), lambda part: part[0]):
        run.check_paths(inputs, [path := Path(f"{stem}-{number + 1:04}.wav")])
        with replace_file(path) as stream:
            found.audio.write((chunk for _, chunk in parts), stream, ".wav")
    if (stale := Path(f"{stem}-{len(found.segments) + 1:04}.wav")).exists():
        warn(f"{stale}, and any pieces after it, are left from another run. Remove them.")
