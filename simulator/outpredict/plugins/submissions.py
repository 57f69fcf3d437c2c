"""The files of a `folder:` entry, which are imported only by the process that plays them."""

import ast
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from outpredict.core.errors import InputError
from outpredict.core.points import Points
from outpredict.core.strategy import Predictor, Strategy
from outpredict.plugins.files import PluginFile
from outpredict.plugins.imports import iter_syntax_nodes


class Traits(NamedTuple):
    """The attributes of a strategy that are needed to plan its matches."""

    abstains: bool = False
    published: bool = False
    replies: bool = False

    @classmethod
    def from_strategy(cls, strategy: Strategy) -> Self:
        return cls(bool(strategy.abstains), bool(strategy.published), bool(strategy.replies))


class StrategyProxy(Strategy):
    """Represents a strategy whose class this process has not imported."""

    traits: Traits = Traits()

    @property
    def abstains(self) -> bool:  # type: ignore[override]
        return self.traits.abstains

    @property
    def published(self) -> bool:  # type: ignore[override]
        return self.traits.published

    @property
    def replies(self) -> bool:
        return self.traits.replies


class Submission(StrategyProxy):
    """The only strategy in `file`, with its default parameters."""

    file: PluginFile

    def load_strategy(self) -> Strategy:
        """Import the file, and return an instance of its strategy."""
        classes = self.file.list_strategies()
        if len(classes) != 1:
            names = ", ".join(strategy.__name__ for strategy in classes) or "none"
            raise InputError(
                f"{self.file.path.name} must define one subclass of outpredict.Strategy "
                f"with a `fit` method; it has {names}."
            )
        return classes[0]()

    def can_override_traits(self) -> bool:
        """Return whether the source may set a trait, so that only an import can tell its `Traits`.

        It may if it mentions a trait by name, or has a class with a base other than `Strategy`.
        """
        for node in chain.from_iterable(map(iter_syntax_nodes, self.file.sources.values())):
            if any(word in ("abstains", "published", "reply") for _, word in ast.iter_fields(node)):
                return True
            bases = node.bases if isinstance(node, ast.ClassDef) else []
            if any(ast.unparse(base).rpartition(".")[2] != "Strategy" for base in bases):
                return True
        return False

    def prepare(self) -> None:
        strategy = self.load_strategy()
        if (traits := Traits.from_strategy(strategy)) != self.traits:
            raise InputError(f"its class has {traits}, but had {self.traits} on an earlier import.")
        strategy.prepare()

    def fit(self, train: Points, rng: np.random.Generator) -> Predictor:
        strategy = self.load_strategy()
        check_required_fields(strategy, train)
        return strategy.fit(train, rng)

    def reply(self, *arguments: Any) -> Any:
        return self.load_strategy().reply(*arguments)  # type: ignore[attr-defined]

    def for_deployment(self, train: Points) -> Any:
        return self.load_strategy().for_deployment(train)


def check_required_fields(strategy: Strategy, train: Points) -> None:
    """Raise if the rows `train` lack a field that `strategy.needs` lists."""
    if missing_fields := [name for name in strategy.needs if name not in train.present()]:
        required = "features" if missing_fields[0] == "X" else f"the column `{missing_fields[0]}`"
        raise InputError(f"it needs {required}, and this data has none.")
