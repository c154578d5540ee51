"""Kedro's project settings. A project from `hazardformer init` imports them all."""

import warnings

from omegaconf import OmegaConf

from hazardformer.common.errors import WORKER_REPLACED
from hazardformer.pipelines.framework import Context, Preflight, Session
from hazardformer.resources import DATA

CONTEXT_CLASS = Context
SESSION_CLASS = Session
HOOKS = (Preflight(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    # The catalog reads its paths from the parameters, so they double as the globals.
    "config_patterns": {"globals": ["parameters*"]},
    "merge_strategy": {"parameters": "soft", "globals": "soft"},
    "custom_resolvers": {
        "bundled": lambda name: str(DATA / name),
        "merged": lambda *groups: OmegaConf.merge(*filter(None, groups)),
    },
}

# Kedro registers its resolvers in a way that omegaconf 2.4 warns about on every run.
warnings.filterwarnings("ignore", ".*register_new_resolver")
warnings.filterwarnings("ignore", WORKER_REPLACED)
