"""The built-in models, one to a file. A file's name is its model's name."""

import importlib
import pkgutil

from recproof.models.base import Model

NAMES = [
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
]


def model_class(name: str) -> type[Model]:
    """The model of one of `NAMES`. Its file is imported only now."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    models = (
        one for one in vars(module).values() if isinstance(one, type) and issubclass(one, Model)
    )
    return next(model for model in models if getattr(model, "name", None) == name)
