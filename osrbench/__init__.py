"""Open-set recognition benchmarks. `__init__.pyi` lists the public API; each name loads on use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
