"""Other packages' models behind our interface, on the covariates that ours get."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator

from hazardformer.models import MODELS
from hazardformer.models.threads import reproducible
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import interpolate


class Peer(BaseEstimator):
    """A peer that keeps to one thread."""

    def fit(self, X, y, visits=None, landmark=None):
        training = prepare(X, y, visits, landmark)
        self.preprocessor_ = training.preprocessor
        with reproducible(0):
            self._fit(training.inputs.x, training.outcomes)
        return self

    def predict_risk(self, X, times, visits=None):
        with reproducible(0):
            return self._risk(self.preprocessor_.transform(X, visits).x, times).clip(0, 1)


class SurvivalBoost(Peer):
    """hazardous, with 50 rounds: its default of 100 overfits more, and takes twice as long."""

    def _fit(self, x, outcomes):
        import hazardous

        y = pd.DataFrame({"event": outcomes.event, "duration": outcomes.time})
        booster = hazardous.SurvivalBoost(n_iter=50, show_progressbar=False, random_state=0)
        self.model_ = booster.fit(x, y)

    def _risk(self, x, times):
        return self.model_.predict_cumulative_incidence(x, times)[:, 1:]


class Forest(Peer):
    """comprisk, with leaves of 15 as in randomForestSRC: its default of 3 gives noisier risks."""

    def _fit(self, x, outcomes):
        from comprisk import CompetingRiskForest

        forest = CompetingRiskForest(min_samples_leaf=15, random_state=0, n_jobs=1)
        self.model_ = forest.fit(x, outcomes.time, outcomes.event)

    def _risk(self, x, times):
        return self.model_.predict_cif(x, times)


class PyDTSPackage(Peer):
    """PyDTS's own code, only to time its fit: it needs a made-up event in every step."""

    def _fit(self, x, outcomes):
        from pydts.fitters import TwoStagesFitter

        frame = pd.DataFrame(x).add_prefix("x").assign(X=np.ceil(outcomes.time), J=outcomes.event)
        # PyDTS calls the time X and the cause J. Those who outlive the last step get one more.
        last = int(frame["X"].max())
        causes = range(1, len(outcomes.causes) + 1)
        frame.loc[(frame["X"] == last) & (frame["J"] == 0), "X"] += 1
        made_up = [frame[:1].assign(X=t, J=j) for t in range(1, last + 1) for j in causes]
        frame = pd.concat([frame, *made_up], ignore_index=True).astype({"X": int})
        self.model_ = TwoStagesFitter()
        self.model_.fit(frame.assign(pid=frame.index), nb_workers=1)


class PycoxDeepHit(Peer):
    """pycox, stopped early, on its likelihood alone: its ranking loss distorts risks."""

    STEPS = 30  # as our models have by default
    HIDDEN_UNITS = (64, 64)
    LEARNING_RATE = 0.003
    BATCH_SIZE = 256
    MOST_EPOCHS = 200
    HOLD_OUT_ONE_IN = 6  # people, to decide when to stop

    def _fit(self, x, outcomes):
        import torchtuples as tt
        from pycox.models import DeepHit

        self.grid_ = TimeGrid.fit(outcomes, self.STEPS)
        shape = (len(outcomes.causes), len(self.grid_.ends))
        exposure, _ = self.grid_.tally(outcomes)
        # pycox takes whole steps, so a person's last is the last of which they lived half.
        step = np.maximum((exposure >= 0.5).sum(1) - 1, 0)
        body = tt.practical.MLPVanilla(
            x.shape[1], list(self.HIDDEN_UNITS), shape[0] * shape[1], dropout=0.1
        )
        network = torch.nn.Sequential(body, torch.nn.Unflatten(1, shape))
        self.model_ = DeepHit(network, tt.optim.Adam(self.LEARNING_RATE), alpha=1.0, device="cpu")
        shuffled = np.random.default_rng(0).permutation(len(x))
        held_out, kept = np.split(shuffled, [len(x) // self.HOLD_OUT_ONE_IN])
        if len(kept) % self.BATCH_SIZE == 1:  # batch norm cannot take a batch of one
            kept = kept[1:]

        def data(rows):
            return x[rows].astype("float32"), (step[rows], outcomes.event[rows])

        with TemporaryDirectory() as folder:
            stop = tt.callbacks.EarlyStopping(file_path=str(Path(folder, "weights.pt")))
            self.model_.fit(
                *data(kept),
                self.BATCH_SIZE,
                self.MOST_EPOCHS,
                [stop],
                verbose=False,
                val_data=data(held_out),
            )

    def _risk(self, x, times):
        risk = self.model_.predict_cif(x.astype("float32")).transpose(2, 0, 1)
        return interpolate(risk, 1 + np.arange(risk.shape[2]), self.grid_.position(times))


def contenders():
    """Our models with their defaults, and the three peers."""
    peers = {"forest": Forest, "pycox": PycoxDeepHit, "survival_boost": SurvivalBoost}
    return {name: model_class() for name, model_class in (dict(MODELS) | peers).items()}
