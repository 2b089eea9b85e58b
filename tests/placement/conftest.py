from tests.controllers.conftest import operator

__all__ = ["operator"]
