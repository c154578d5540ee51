"""ELSA's names and codes, all of which come from `conf/elsa/parameters.yml`."""

from typing import Literal, Self

import yaml

from hazardformer.common.strict import Strict
from hazardformer.resources import CONF

# The generator sets this column, so its files stay recognisable wherever they are copied.
SIMULATED = "simulated"


def stem(pattern: str) -> str:
    """Return a variable's name without its prefix for the wave: "r{w}mbmi" gives "mbmi"."""
    return pattern.split("}")[-1]


class LimitingIllness(Strict):
    """The file and the two questions from which the covariate `name` is made."""

    file: str
    has_illness: str
    limited: str
    name: str


class Variables(Strict):
    """The settings under `elsa`. In a variable's name, {w} stands for the wave."""

    harmonized_files: list[str]
    key: str
    baseline_wave: int
    last_wave: int
    years_between_waves: float
    weight: str | None
    household: str | None
    interviewed: str
    status: str
    alive: list[int]
    died_since_last_wave: int
    died_earlier: int = 6
    death: Literal["death"] = "death"  # older copies of the settings have it
    diagnoses: dict[str, list[str]]
    missing_codes: tuple[int, int]
    may_be_negative: list[str]
    limiting_illness: LimitingIllness
    binary: list[str]
    nominal: list[str]
    numeric: list[str]
    repeated: list[str]
    not_asked: dict[str, list[int]]

    @classmethod
    def default(cls) -> Self:
        """Return the settings that come with the package."""
        return cls.checked(yaml.safe_load((CONF / "elsa" / "parameters.yml").read_bytes())["elsa"])

    @property
    def waves(self) -> range:
        """The waves from the baseline to the last."""
        return range(self.baseline_wave, self.last_wave + 1)

    @property
    def covariates(self) -> list[str]:
        """The names of all covariates."""
        return [*self.binary, *self.nominal, *self.numeric]

    @property
    def design(self) -> dict[str, str]:
        """The columns of the survey's `weight` and of its households, the `cluster`."""
        patterns = {"weight": self.weight, "cluster": self.household}
        return {role: p.format(w=self.baseline_wave) for role, p in patterns.items() if p}

    @property
    def signed(self) -> list[str]:
        """The columns whose negative values are amounts, not missing codes."""
        return [name for pattern in self.may_be_negative for name in self.by_wave(pattern).values()]

    def at_baseline(self, patterns: list[str]) -> list[str]:
        """Return these variables' names in the baseline wave."""
        return [pattern.format(w=self.baseline_wave) for pattern in patterns]

    def years_at(self, wave: int) -> float:
        """Return the years from the baseline to a wave."""
        return (wave - self.baseline_wave) * self.years_between_waves

    def by_wave(self, pattern: str) -> dict[int, str]:
        """Return a variable's name in each wave that has it."""
        return {
            w: pattern.format(w=w) for w in self.waves if w not in self.not_asked.get(pattern, ())
        }
