"""A new reward. Run this file as you would `coevo`, with `evolve --treatment custom-calm`."""

from coevo.cli.main import main
from coevo.dynamics.polynomial import canonical
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.rewards import CUSTOM_REWARDS


def calm(task):
    """Minus the squared speed at which the state would drift without any action."""
    terms = []
    for rate in task.rates:
        # The actions are a shape's first factors.
        drift = [term for term in rate if all(factor >= task.shape.actions for factor in term.factors)]
        terms += [(-a.coefficient * b.coefficient, a.factors + b.factors) for a in drift for b in drift]
    return ResolvedReward(rate=canonical(terms, task.shape))


CUSTOM_REWARDS["custom-calm"] = calm

if __name__ == "__main__":
    main()
