"""What was wrong with a file that could still be read, and the warnings that say so."""

from dataclasses import dataclass, field
from pathlib import Path

from maxmargin.base.errors import warn

_NEAR = 1.0  # seconds; damage within this is one place


@dataclass
class Faults:
    """Collected while a file is read. Times are in seconds of the sound that was given out."""

    position: float = 0.0  # how far the reading has come
    places: list[float] = field(default_factory=list)  # where sound was damaged or lost
    is_after_damage: bool = False  # There was damage since the last frame.
    leap: float | None = None  # the first jump of the clock that was too long to believe
    stated_length: float | None = None  # if the file stops short of it
    is_unended: bool = False  # The file lacks the end that its format calls for.
    outruns_header: bool = False  # A WAV has more sound than it states.

    def note_damage(self) -> None:
        """Record that sound is damaged or lost at the present position."""
        self.is_after_damage = True
        if not self.places or self.position - self.places[-1] > _NEAR:
            self.places.append(self.position)

    def report(self, path: Path) -> None:
        """Warn of each kind of fault. Damage in the last second means a file that was cut short."""
        end = self.position
        inner = [place for place in self.places if place < end - _NEAR]
        if self.stated_length:
            warn(
                f"{path} seems to be cut short: it has {end:,.1f} s of the "
                f"{self.stated_length:,.1f} s that it states. What is there was used."
            )
        elif self.is_unended or self.outruns_header or inner != self.places:
            cause = "was cut short or"
            if self.outruns_header:
                cause = "is longer than its header states, or was"
            warn(f"{path} {cause} never closed. It was read to its end, at {end:,.1f} s.")
        if inner:
            warn(
                f"{path} is damaged or lacks sound in {len(inner):,} place(s), first at "
                f"{inner[0]:,.1f} s. What could not be read counts as silence."
            )
        if self.leap is not None:
            warn(
                f"{path} has timestamps that leap too far to be believed, first at "
                f"{self.leap:,.1f} s. The sound was joined there, so later times may be early."
            )
