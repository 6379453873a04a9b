import pkgutil
from importlib import import_module


def import_all(*names):
    """These modules and all beneath them, which Triage itself loads only as it comes to need them."""
    for name in names:
        for inner in pkgutil.walk_packages(getattr(import_module(name), "__path__", []), f"{name}."):
            import_module(inner.name)
