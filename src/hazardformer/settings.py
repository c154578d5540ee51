"""Kedro's project settings."""

import warnings

from hazardformer.resources import CONF, DATA

CONF_SOURCE = str(CONF)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "base",
    # The catalog reads its paths from the parameters, so they double as the globals.
    "config_patterns": {"globals": ["parameters*"]},
    "merge_strategy": {"parameters": "soft", "globals": "soft"},
    "custom_resolvers": {"bundled": lambda name: str(DATA / name)},
}

# Kedro registers its resolvers in a way that omegaconf 2.4 warns about on every run.
warnings.filterwarnings("ignore", message=".*register_new_resolver.*")
