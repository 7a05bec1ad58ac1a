"""Every model from a formula and a table: ``import intervalstats.formula.api as ismf``."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from intervalstats.models.base.model import Model
from intervalstats.models.points.bounds import Bounds
from intervalstats.models.points.intreg.model import IntReg
from intervalstats.models.points.lir import LIR
from intervalstats.models.points.svr.model import SVR
from intervalstats.models.ranges.baselines import CCRM, CM, CRM, MinMax
from intervalstats.models.ranges.lasso import Lasso
from intervalstats.models.ranges.lasso_ir import LassoIR
from intervalstats.models.ranges.set_arithmetic import LeastSquares

M = TypeVar("M", bound=Model)


def _from_formula(model: type[M]) -> Callable[..., M]:
    """``model.from_formula``, under the model's name and with its options and help."""

    def call(formula: str, data: Any, *args: Any, **options: Any) -> M:
        return model.from_formula(formula, data, *args, **options)

    first = list(inspect.signature(call).parameters.values())[:2]
    vars(call)["__signature__"] = inspect.Signature([*first, *model.options()])
    call.__name__ = call.__qualname__ = model.name
    call.__doc__ = model.__doc__
    return call


# The interval hides a point.
svr = _from_formula(SVR)
intreg = _from_formula(IntReg)
bounds = _from_formula(Bounds)
lir = _from_formula(LIR)

# The interval is the observation.
ls = _from_formula(LeastSquares)
lasso = _from_formula(Lasso)
lasso_ir = _from_formula(LassoIR)
cm = _from_formula(CM)
minmax = _from_formula(MinMax)
crm = _from_formula(CRM)
ccrm = _from_formula(CCRM)
