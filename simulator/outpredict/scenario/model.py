"""The schema of a scenario, as far as it can be validated without any plugin."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WrapValidator,
    field_validator,
    model_validator,
)

from outpredict.core.errors import InputError
from outpredict.core.settings import ScenarioPath, Settings
from outpredict.scenario.claims import Claim

MAX_PLAYERS = 1_000
MAX_VARIANTS = 2_000
MAX_ENTRIES = 100_000
"""The limit on players, summed over the variants."""
MAX_REPETITIONS = 99_999_999
MAX_ROUNDS = 100

QuantileLevel = Annotated[float, Field(gt=0, lt=1)]
Name = Annotated[str, Field(min_length=1, max_length=500)]


class Range(Settings):
    """`steps` values from the first to the last, evenly spaced on a linear or a log scale."""

    linear: tuple[float, float] | None = None
    log: tuple[PositiveFloat, PositiveFloat] | None = None
    steps: Annotated[int, Field(ge=2, le=MAX_VARIANTS)]

    @model_validator(mode="after")
    def _check_single_scale(self) -> Self:
        if (self.linear is None) == (self.log is None):
            raise ValueError("give either `linear: [first, last]` or `log: [first, last]`.")
        return self


class PlayerEntry(Settings):
    """One entry of `players:`, which may expand to many players."""

    name: Name | None = None
    strategy: Any = None
    params: dict[str, Any] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
    count: Annotated[int, Field(ge=1, le=MAX_PLAYERS)] | None = None
    folder: ScenarioPath | None = None
    margin: float | list[float] | Range | None = None
    seats: Annotated[list[NonNegativeInt], Field(min_length=1)] | None = None

    @field_validator("margin", mode="before")
    @classmethod
    def _convert_sequence(cls, margin: Any) -> Any:
        return margin.tolist() if hasattr(margin, "tolist") else margin

    @model_validator(mode="before")
    @classmethod
    def _reject_misplaced_parameters(cls, entry: Any) -> Any:
        for name in entry if isinstance(entry, dict) else ():
            if not get_close_matches(str(name), cls.model_fields):
                fix = "A parameter goes under `params:`."
                if "strategy" not in entry:
                    fix = "Write a player as {strategy: ridge, params: {alpha: 10}}."
                raise ValueError(f"unknown setting {name!r}. {fix}")
        return entry

    @model_validator(mode="after")
    def _check_strategy_or_directory(self) -> Self:
        if self.folder and self.model_fields_set != {"folder"}:
            raise ValueError("`folder` stands alone: its files name and configure themselves.")
        if not self.folder and self.strategy is None:
            raise ValueError("a player needs a `strategy`, such as {strategy: ridge}.")
        return self


def _validate_scale(value: Any, validate: Any) -> Any:
    """Return `validate(value)`, with one message for both alternatives of `scale`."""
    try:
        return validate(value)
    except ValueError:
        raise ValueError(f"give `auto` or a number above 0, not {value!r}.") from None


RULES = ("loss", "scale", "prize", "choice", "ties", "resolution", "auction", "reserve")
"""The settings under `game:` that decide how predictions are scored."""


class GameSettings(Settings):
    """The settings under `game:`. A rule that is None takes a default that suits the others."""

    format: Any = "duel"
    firms: Annotated[int, Field(ge=2, le=MAX_PLAYERS)] = 2
    loss: Any = None
    scale: Annotated[Literal["auto"] | PositiveFloat, WrapValidator(_validate_scale)] | None = None
    prize: Any = None
    choice: Any = "lowest"
    ties: Literal["split", "all"] = "split"
    resolution: PositiveFloat | None = None
    auction: Literal["lowest-price", "highest-bid"] | None = None
    reserve: float | str | None = None
    quantiles: Annotated[list[QuantileLevel], Field(min_length=1, max_length=1000)] | None = None
    sees: Literal["none", "past", "live"] = "none"
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 1
    feedback: Literal["none", "winner", "all", "random-point", "outcome"] = "none"
    batch: PositiveInt = 1
    delay: NonNegativeInt = 0
    on_error: Literal["stop", "forfeit"] = "stop"
    time_limit: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.sees == "live" and self.rounds != 1:
            message = f"`sees: live` gives each firm one move, so `rounds` is 1, not {self.rounds}."
            raise InputError(message, ("game", "rounds"))
        for name in ("prize", "scale") if self.auction else ():
            if (value := getattr(self, name)) is not None:
                raise InputError(
                    f"under `game.auction: {self.auction}` the payoff is a profit in the target's "
                    f"units, so `{name}: {value}` does not apply; remove it.",
                    ("game", name),
                )
        if self.reserve is not None and not self.auction:
            message = (
                f"`reserve: {self.reserve}` needs `game.auction`: lowest-price or highest-bid."
            )
            raise InputError(message, ("game", "reserve"))
        if isinstance(self.reserve, float) and self.reserve < 0:
            message = (
                f"`reserve` must be a column, or a number that is 0 or more, not {self.reserve:g}."
            )
            raise InputError(message, ("game", "reserve"))
        if self.quantiles and self.quantiles != sorted(set(self.quantiles)):
            message = f"list each level once, in ascending order, not as {self.quantiles}."
            raise InputError(message, ("game", "quantiles"))
        return self


class Log(Settings):
    """The settings under `log:`."""

    points: bool = False


class Scenario(Settings):
    """The top-level settings of a scenario."""

    name: Name = "run"
    description: str = ""
    paper: str = ""
    seed: int = 0
    repetitions: Annotated[int, Field(ge=1, le=MAX_REPETITIONS)] = 200
    plugins: list[Any] = Field(default_factory=list)
    data: Any = Field(default_factory=dict)
    players: Annotated[list[Any], Field(min_length=1, max_length=MAX_PLAYERS)]
    game: GameSettings = Field(default_factory=GameSettings)
    log: Log = Field(default_factory=Log)
    vary: dict[str, Any] = Field(default_factory=dict)
    variants: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    expect: list[Claim] = Field(default_factory=list)
