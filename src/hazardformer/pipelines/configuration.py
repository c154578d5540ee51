"""How `conf/` is read. `kedro run`, the command line and Python all use Kedro's loader for it."""

from typing import Any

from omegaconf import OmegaConf

from hazardformer.resources import DATA

# Kedro registers its resolvers in a way that omegaconf 2.4 warns about on every run.
RESOLVER_WARNING = ".*register_new_resolver"

CONFIG_LOADER_ARGS: dict[str, Any] = {
    "base_env": "base",
    "default_run_env": "local",
    # The catalog reads its paths from the parameters, so they also serve as Kedro's globals.
    "config_patterns": {"globals": ["parameters*"]},
    # An environment replaces single keys of a group, and not the whole group.
    "merge_strategy": {"parameters": "soft", "globals": "soft"},
    "custom_resolvers": {
        "bundled": lambda name: str(DATA / name),
        "merged": lambda *groups: OmegaConf.merge(*filter(None, groups)),
    },
}
