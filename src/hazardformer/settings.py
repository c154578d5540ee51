"""Kedro's project settings. A project from `hazardformer init` imports them all."""

import warnings

from hazardformer.common.errors import WORKER_REPLACED
from hazardformer.pipelines import configuration
from hazardformer.pipelines.framework import Context, Preflight, Session

CONTEXT_CLASS = Context
SESSION_CLASS = Session
HOOKS = (Preflight(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")
CONFIG_LOADER_ARGS = configuration.CONFIG_LOADER_ARGS

warnings.filterwarnings("ignore", configuration.RESOLVER_WARNING)
warnings.filterwarnings("ignore", WORKER_REPLACED)
