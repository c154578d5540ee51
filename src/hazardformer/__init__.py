"""Hazards and risks of competing events.

The public names are listed in `__init__.pyi`. Each is imported on first use, to start quickly.
"""

import lazy_loader

from hazardformer.common import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
