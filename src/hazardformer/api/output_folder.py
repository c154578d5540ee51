"""The folder that a job writes its report and its models to, all at once or not at all."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hazardformer.common.errors import InputError
from hazardformer.common.jobs import stoppable
from hazardformer.common.writing import MODEL_FILES, Output
from hazardformer.report.output_names import NAMES

_REPORT = "report.html"
_PREDICTIONS = "predictions.csv"
_ONE_MODEL = "model"
_ALL_MODELS = "models"
_WARNING_FILE = "predictions.csv-IS-CONFIDENTIAL.txt"
_WARNING = """\
Do not share this whole folder. predictions.csv and confidential/ have a row for each person.
report.html, figures/ and tables/ are made for sharing.
"""


@dataclass(frozen=True)
class OutputFolder:
    """A folder that gets a report and, as the other fields say, predictions and models."""

    path: Path
    has_predictions: bool = False
    fitted_models: Sequence[str] = ()  # as glob patterns
    has_recalibrated_model: bool = False

    @property
    def report(self) -> Path:
        """Where the report's page ends up."""
        return self.path / _REPORT

    @contextmanager
    def writing(self, inputs: Iterable[object]) -> Iterator[dict[str, Path]]:
        """Give the settings under `files` that send a pipeline's output to a draft of the folder.

        What would be refused at the end is refused first. The draft replaces the earlier output
        only if the block ends without an error.
        """
        output = Output(self.path, self._patterns())
        earlier = output.intact()
        holds_a_run = any(name.startswith(f"{_ALL_MODELS}/") for name in earlier)
        if holds_a_run and not self.fitted_models:
            raise InputError(
                f"{self.path} holds the output of a run, whose report would be lost. "
                "Choose another --out."
            )
        protect_inputs(inputs, [self.path / name for name in earlier])
        output.check(earlier)
        with stoppable(), output.writing() as draft:
            models = {setting: draft / name for setting, name in self._model_folders().items()}
            yield {"reports": draft, "predictions": draft, **models}
            if (draft / _PREDICTIONS).exists():
                (draft / _WARNING_FILE).write_text(_WARNING)

    def _model_folders(self) -> dict[str, str]:
        """Return the subfolder for each setting under `files` that names a place for models."""
        if self.fitted_models:
            return {"models": _ALL_MODELS, "best_model": _ONE_MODEL}
        return {"recalibrated": _ONE_MODEL} if self.has_recalibrated_model else {}

    def _patterns(self) -> tuple[str, ...]:
        """Return glob patterns for every file that the job may write."""
        patterns = [_REPORT, "metrics.csv"]
        patterns += [f"{folder}/{name}" for folder, names in NAMES.items() for name in names]
        if self.has_predictions:
            patterns += [_PREDICTIONS, _WARNING_FILE]
        for folder in self._model_folders().values():
            of_each = [f"{folder}/{model}" for model in self.fitted_models]
            folders = of_each if folder == _ALL_MODELS else [folder]
            patterns += [f"{each}/{name}" for each in folders for name in MODEL_FILES]
        return tuple(patterns)


def protect_inputs(inputs: Iterable[object], outputs: Iterable[Path]) -> None:
    """Refuse to replace an input, even one that an earlier job wrote."""
    paths = {file.resolve() for file in inputs if isinstance(file, Path)}
    for output in outputs:
        # A saved model is named by its folder.
        named_as = output.parent if output.name in MODEL_FILES else output
        if named_as.resolve() in paths:
            raise InputError(
                f"{output} is an input, and the output would replace it. Choose another --out."
            )
