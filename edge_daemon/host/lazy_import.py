"""Keep modules out of memory that a library imports but seldom uses."""

import sys
from importlib import import_module
from types import ModuleType


def import_when_used(name: str) -> None:
    """From now on, `import name` loads nothing until something in the module is used.

    importlib's LazyLoader won't do: any later `import` statement loads its module.
    """
    if name in sys.modules:
        return

    def load(attribute: str) -> object:
        if attribute == "__path__":  # `from name import x` asks whether this is a package
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    stand_in = sys.modules[name] = ModuleType(name)
    vars(stand_in)["__getattr__"] = load
    package, _, module = name.rpartition(".")
    if package:
        setattr(import_module(package), module, stand_in)
