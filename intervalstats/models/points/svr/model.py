"""The support vector regression model."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.kernels import KERNELS, Custom, Gaussian, Kernel, Laplacian, Polynomial
from intervalstats.losses import LOSSES, RULES, Loss
from intervalstats.models.base.estimate import Equation, with_intercept
from intervalstats.models.points.family import PointModel
from intervalstats.models.points.svr import tuning
from intervalstats.models.points.svr.results import SVREstimate, SVRResults
from intervalstats.models.points.svr.scaling import Curve, Scaling, huber_threshold, response_size

MAX_DEGREE = 10
_WIDTH_KERNELS = {"gaussian": Gaussian, "laplacian": Laplacian}


class SVR(PointModel):
    r"""Minimin or minimax support vector regression, for an interval that hides a point.

    It minimises the lower or the upper empirical risk, plus a penalty, over the function space
    of a kernel (Wiencierz and Cattaneo):

    .. math:: \frac{1}{n} \sum_i \psi(r_i) + \lambda \lVert f \rVert^2,

    where :math:`r_i` is the distance from :math:`f(x_i)` to the nearest (minimin) or the farthest
    (minimax) point of interval :math:`i`.

    Parameters
    ----------
    rule : {"minimax", "minimin"}
        Minimin allows open ends.
    loss : {"squared", "absolute", "huber"}
        With :math:`u = \max(0, r - \varepsilon)`: :math:`u^2`, :math:`u`, or :math:`u^2/2` up to
        :math:`\delta` and :math:`\delta(u - \delta/2)` beyond it.
    epsilon : float
        Residuals up to this size cost nothing. It is in the response's units.
    kernel : {"linear", "gaussian", "laplacian", "polynomial"} or callable
        :math:`\langle x, x' \rangle + 1`, :math:`\exp(-\lVert x - x' \rVert^2 / \sigma^2)`,
        :math:`\exp(-\lVert x - x' \rVert / \sigma)`, or :math:`(\langle x, x' \rangle + 1)^d`.
        A callable takes arrays of shape (n, p) and (m, p), and returns shape (n, m).
    lam, sigma : float, optional
        The penalty and the kernel's width. By default cross-validation chooses them.
    scale : bool
        Solve on centred and scaled data, to which ``lam`` and ``sigma`` then refer, so that units
        and origin do not matter. ``False`` is the paper's estimator.
    solver : {"auto", "osqp"}
        OSQP is a slower cross-check. Both are held to a relative duality gap of 1e-7.
    delta : float, optional
        Huber's threshold, in the response's units. By default 1.345 robust standard deviations
        of the response.
    degree : int, optional
        Of the polynomial kernel; 3 by default.
    rank : int, optional
        Approximate the kernel at this rank, for problems too large to solve exactly.
    **options
        Those of :class:`~intervalstats.Model`. There are 5 folds by default.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> wine = ism.datasets.load_wine()
    >>> fit = ismf.svr("[ql, qh] ~ alcohol", wine, lam=1e-4, scale=False).fit()
    >>> fit.params.round(4).to_dict()
    {'Intercept': 1.2289, 'alcohol': 0.4185}
    """

    name = "svr"
    default_folds = 5
    why_point_predictors = "the representer theorem, on which it rests, fails for one"

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        rule: str = "minimax",
        loss: str = "squared",
        epsilon: float = 0,
        kernel: str | Callable[[Array, Array], Array] = "linear",
        lam: float | None = None,
        sigma: float | None = None,
        scale: bool = True,
        solver: str = "auto",
        *,
        delta: float | None = None,
        degree: int | None = None,
        rank: int | None = None,
        **options: Any,
    ) -> None:
        self.rule = checks.choice("rule", rule, RULES)
        self.loss = checks.choice("loss", loss, LOSSES)
        self.epsilon = checks.non_negative("epsilon", epsilon)
        self._custom = Custom(kernel) if callable(kernel) else None
        self.kernel = "custom" if callable(kernel) else checks.choice("kernel", kernel, KERNELS)
        self.lam = None if lam is None else _check_lam(lam)
        self.sigma = None if sigma is None else checks.positive("sigma", sigma)
        self.scale = checks.flag("scale", scale)
        self.solver = checks.choice("solver", solver, ("auto", "osqp"))
        self.delta = None if delta is None else checks.positive("delta", delta)
        self.degree = 3 if degree is None else checks.whole("degree", degree, 1)
        self.rank = None if rank is None else checks.whole("rank", rank, 1)
        if self.degree > MAX_DEGREE:
            raise InputError(
                f"degree can be {MAX_DEGREE} at most. For more, use kernel='gaussian'."
            )
        for option, value, applies, needs in (
            ("sigma", sigma, self.kernel in _WIDTH_KERNELS, "kernel='gaussian' or 'laplacian'"),
            ("degree", degree, self.kernel == "polynomial", "kernel='polynomial'"),
            ("delta", delta, self.loss == "huber", "loss='huber'"),
        ):
            if value is not None and not applies:
                raise InputError(
                    f"{option} has no effect without {needs}. Add that, or leave it out."
                )
        self.by_level = self.kernel != "linear"
        super().__init__(endog, exog, **options)

    def _check(self, sample: Sample) -> None:
        if self.rule == "minimax":
            self._require_bounded(
                self.endog_names,
                (sample.lower, sample.upper),
                sample.index,
                "That makes the minimax risk infinite. Use rule='minimin', or give a finite limit.",
            )

    def fit(self) -> SVRResults:
        """Choose any tuning value left at ``None``, solve, and check the duality gap."""
        return SVRResults(self, self._estimate(self.sample))

    def fit_path(self, lams: Iterable[float]) -> list[SVRResults]:
        """One fit for each λ, in the order given. They share their work, and each is checked."""
        lams = [_check_lam(lam) for lam in lams]
        if self.kernel in _WIDTH_KERNELS and self.sigma is None:
            raise InputError("A path of lam needs a fixed kernel. Give the model a sigma.")
        return [SVRResults(self, estimate) for estimate in self._path(self.sample, lams)]

    def _estimate(self, sample: Sample) -> SVREstimate:
        return self._path(sample, [self.lam])[0]

    def _path(self, sample: Sample, lams: list[Any]) -> list[SVREstimate]:
        intercept, has_width = sample.x.intercept, self.kernel in _WIDTH_KERNELS
        scaling = Scaling(self.by_level)
        if self.scale:
            scaling = Scaling.standard(sample, self.by_level, intercept or has_width)
        delta = (self.delta or huber_threshold(sample)) if self.loss == "huber" else np.inf
        loss = Loss(self.loss, self.epsilon, delta)
        task = tuning.Task(
            scaling.predictors(sample.x),
            scaling.response(sample.lower),
            scaling.response(sample.upper),
            sample.weights,
            self.rule,
            loss.in_units_of(scaling.y_unit),
            self.rank,
        )

        def kernel_for(sigma: float | None) -> Kernel:
            if has_width and sigma is not None:
                return _WIDTH_KERNELS[self.kernel](sigma)
            return self._custom or Polynomial(
                1 if self.kernel == "linear" else self.degree, intercept
            )

        search, sigma, tune_sigma = None, self.sigma, has_width and self.sigma is None
        if lams == [None] or tune_sigma:
            unit = 1.0 if self.scale else response_size(sample, centered=False)[1]
            search = tuning.search(
                task, kernel_for, lams[0], sigma, tune_sigma, unit, self._folds(sample), self.n_jobs
            )
            lams, sigma = [search.lam], search.sigma

        problem = task.problem(kernel_for(sigma), self.solver == "osqp")
        found = {}
        for lam in sorted(set(lams), reverse=True):
            solution, equations = problem.solve(lam), {}
            if self.kernel == "linear":
                coef = scaling.coefficients(solution.function.linear_coefficients(), intercept)
                equations[""] = Equation(with_intercept(sample.x.names, intercept), coef)
            curve = Curve(scaling, solution.function)
            found[lam] = SVREstimate(equations, curve, solution, scaling, loss, lam, sigma, search)
        return [found[lam] for lam in lams]


def _check_lam(lam: Any) -> float:
    return checks.positive(
        "lam",
        lam,
        " The penalty makes the fit unique; leave lam out to choose it by cross-validation.",
    )
