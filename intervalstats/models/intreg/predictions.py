"""The predictions of a censored regression: for new rows, and within each row's own interval."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks, memory
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.effects.margins import MarginalEffects
from intervalstats.errors import UnavailableError
from intervalstats.inference.base import critical_value
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.function import Outcome
from intervalstats.inference.statistics import Rowwise
from intervalstats.intervals import columns
from intervalstats.models.intreg import outcomes
from intervalstats.models.intreg.estimator import IntRegEstimate
from intervalstats.models.intreg.inference import CensoredInference
from intervalstats.results.prediction import Prediction, PredictionColumns
from intervalstats.results.results import Results
from intervalstats.solvers.distributions import Distribution
from intervalstats.wording import count


class IntRegPredictions(Results[Any, IntRegEstimate]):
    """What follows from the fitted distribution of each row."""

    @property
    def _distribution(self) -> Distribution:
        return self._fit.maximum.distribution

    @property
    def _predicts_mean(self) -> bool:
        """Whether the median, which ``predict`` gives, is the mean too."""
        return not self._distribution.is_positive and self._distribution.errors.mean == 0

    @property
    def _noise_factor(self) -> float:
        inference = self._inference
        return inference.noise_factor if isinstance(inference, CensoredInference) else 1.0

    def _scale_df(self, x: Predictors) -> Array:
        """The degrees of freedom of each row's σ: 1 / (2 Var log σ), and at most the residuals'."""
        log_sigma = Rowwise(lambda mu, sigma: np.log(sigma), x)
        variance = log_sigma.errors(self._fit, self._inference.root) ** 2
        return np.clip(0.5 / variance.clip(1e-12), 1, max(self.df_resid, 1))

    def _outcome(self, which: str | None, **arguments: Any) -> Any:
        outcome = outcomes.choose(self._distribution, which, **arguments)
        if which == "mean" and outcome is not None:
            sigma = self._fit.indices(self.model.sample.x)[1].min(keepdims=True)
            if np.isinf(outcome.unbounded(np.zeros(1), sigma)).all():
                raise UnavailableError(
                    f"The fitted {self._distribution.name} distribution has no finite mean, since "
                    f"its scale is {sigma[0]:.3g}, which is not below one. Use a quantile, or give "
                    "limits with an upper limit."
                )
        return outcome

    def _predictor(self, outcome: Outcome) -> Callable[[Predictors], Array]:
        return lambda x: outcome(*self._indices(x))

    # A model with random effects overrides these four, with what is known of each row's group.

    def _indices(self, x: Predictors) -> list[Array]:
        return self._fit.indices(x)

    def _with_limits(
        self, x: Predictors, alpha: float, name: str, outcome: Outcome
    ) -> dict[str, Array]:
        return self._inference.prediction_columns(x, alpha, name, outcome)

    def _within(self, f: Callable[..., Array], x: Predictors, lower: Array, upper: Array) -> Array:
        """f(lower, upper, μ, σ), an expectation given each row's own interval."""
        return f(lower, upper, *self._fit.indices(x))

    def _drawn_indices(self, drawn: Estimate, rng: np.random.Generator) -> list[Array]:
        """The fitted rows' μ and σ in one imputation."""
        return drawn.indices(self.model.sample.x)

    def _predicted(self, chosen: dict[Any, Outcome], data: Any, several: bool = False) -> Any:
        new = self._rows(data)
        memory.require(
            3 * len(new.index) * len(chosen),
            f"A table of {count(len(new.index), 'row')} and {count(len(chosen), 'column')}",
            "Ask for fewer values. One threshold for each row is given as a pandas Series.",
        )
        values = np.empty((len(new.index), len(chosen)))
        for k, outcome in enumerate(chosen.values()):
            values[:, k] = new.spread_out(self._predictor(outcome), ())
        if several:
            return pd.DataFrame(values, new.index, list(chosen))
        return pd.Series(values[:, 0], new.index)

    def predict_mean(self, data: Any = None, limits: Any = None) -> pd.Series:
        """Predict the mean of the hidden value, on the response's original scale.

        For its confidence interval, call :meth:`get_prediction` with ``which="mean"``.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.
        limits : tuple, optional
            A lower and an upper limit, with None for no limit. The result is then the mean of the
            value clipped to them, which is Tobit's expected outcome.

        Returns
        -------
        Series
            The means, on the index of ``data``.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> survey = ism.datasets.load_income()
        >>> fit = ismf.intreg("[income_lo, income_hi] ~ educ", survey, dist="weibull").fit()
        >>> fit.predict_mean({"educ": [3, 6]}).round(-2).tolist()
        [34400.0, 59600.0]
        """
        return self._predicted({"mean": self._outcome("mean", limits=limits)}, data)

    def predict_quantile(self, q: Any, data: Any = None, limits: Any = None) -> Any:
        """Predict quantiles of the hidden value.

        For a confidence interval, call :meth:`get_prediction` with ``which="quantile"``.

        Parameters
        ----------
        q : float or list of float
            The probabilities, between 0 and 1.
        data : DataFrame, optional
            The predictors. By default, the fitted rows.
        limits : tuple, optional
            The limits to which the value is clipped, as in :meth:`predict_mean`.

        Returns
        -------
        Series or DataFrame
            The quantiles on the index of ``data``, with a column for each if ``q`` is a list.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.predict_quantile([0.1, 0.9], {"alcohol": [12]}).round(2)
            0.1   0.9
        0  5.37  7.04
        """
        chosen = {
            each: self._outcome("quantile", q=each, limits=limits) for each in np.ravel(q).tolist()
        }
        return self._predicted(chosen, data, several=np.ndim(q) > 0)

    def predict_cdf(self, y: Any, data: Any = None) -> Any:
        """Predict the probability that the hidden value is at most ``y``.

        For a confidence interval, call :meth:`get_prediction` with ``which="cdf"``.

        Parameters
        ----------
        y : float, list of float or Series
            The thresholds. A Series gives each row its own, matched by the index.
        data : DataFrame, optional
            The predictors. By default, the fitted rows.

        Returns
        -------
        Series or DataFrame
            The probabilities on the index of ``data``, with a column for each if ``y`` is a list.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.predict_cdf(5.5, {"alcohol": [9, 12]}).round(2).tolist()
        [0.72, 0.14]
        """
        if not isinstance(y, pd.Series):
            chosen = {each: self._outcome("cdf", y=each) for each in np.ravel(y).tolist()}
            return self._predicted(chosen, data, several=np.ndim(y) > 0)
        new = self._rows(data)
        own = columns.to_numbers(columns.align(y, new.index, "y"), "y")[new.complete]
        outcome = outcomes.Probability(self._distribution, own)
        return self._by_row(new.spread_out(self._predictor(outcome), ()), new.index)

    def get_prediction(
        self,
        data: Any = None,
        which: str | None = None,
        *,
        q: Any = None,
        y: Any = None,
        limits: Any = None,
    ) -> Prediction:
        """Predict, with a confidence interval for each prediction.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.
        which : {"mean", "median", "quantile", "cdf", "scale"}, optional
            What to predict. The default is what :meth:`predict` gives, together with an interval
            for a new hidden value, in the columns ``obs_ci_lower`` and ``obs_ci_upper``.
        q : float or list of float, optional
            The probabilities, for ``"quantile"``.
        y : float or list of float, optional
            The thresholds, for ``"cdf"``.
        limits : tuple, optional
            For a mean or a quantile, the limits to which the value is clipped, as in
            :meth:`predict_mean`.

        Returns
        -------
        Prediction
            Call its ``summary_frame(alpha)`` for the table.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.get_prediction({"alcohol": [12]}, "cdf", y=5.5).summary_frame().round(2)
            cdf  cdf_ci_lower  cdf_ci_upper
        0  0.14          0.12          0.17
        """
        given = {"q": q, "y": y, "limits": limits}

        def columns(**one: Any) -> PredictionColumns:
            if (outcome := self._outcome(which, **given | one)) is None:
                return self._with_new_value
            return partial(self._with_limits, name=str(which), outcome=outcome)

        for name in ("q", "y"):
            if np.ndim(given[name]) and (values := np.ravel(given[name]).tolist()):
                return self._prediction(
                    {each: columns(**{name: each}) for each in values}, data, name
                )
        return self._prediction(columns(), data)

    def _with_new_value(self, x: Predictors, alpha: float) -> dict[str, Array]:
        errors, sigma, inference = (
            self._distribution.errors,
            self._fit.indices(x)[1],
            self._inference,
        )
        statistic, tail = Rowwise(self._fit.function.combine, x), alpha / 2
        # The median's own error widens the distribution of a new value, variance for variance.
        error = inference.errors(statistic) / errors.sd
        widened = np.hypot(sigma * np.sqrt(self._noise_factor), error)
        if inference.covariance.small_sample and self._distribution.has_scale:
            widened *= critical_value(self._scale_df(x), alpha) / critical_value(np.inf, alpha)
        low, middle, high = errors.quantile(np.array([tail, 0.5, 1 - tail]))
        centre, median = "mean" if self._predicts_mean else "median", self._fit.latent(x)
        return {
            **self._inference.prediction_columns(x, alpha, centre),
            "obs_ci_lower": self._fit.inverse_link(median + (low - middle) * widened),
            "obs_ci_upper": self._fit.inverse_link(median + (high - middle) * widened),
        }

    def get_margeff(
        self,
        variables: str | list[str] | None = None,
        *,
        at: Any = "overall",
        by: Any = None,
        which: str | None = None,
        q: float | None = None,
        y: float | None = None,
        limits: Any = None,
    ) -> MarginalEffects:
        """Give each predictor's effect on a mean, a quantile or a probability, averaged over rows.

        The effect of a number is a slope, taken through every term that it enters, on either side
        of the bar. That of a factor is the difference between each level and the first.

        Parameters
        ----------
        variables : str or list of str, optional
            The predictors whose effects are wanted. By default, all of them.
        at : {"overall", "mean", "median", "zero"} or dict
            Where to take the effects. A dict such as ``{"age": [30, 60]}`` gives those predictors
            each of those values in all the rows, and averages over the others.
        by : str, list of str or array_like, optional
            Average within each group of rows, and not over all.
        which : {"mean", "median", "quantile", "cdf", "scale"}, optional
            What the effects are on. The default is what :meth:`predict` gives.
        q : float, optional
            The probability, for ``"quantile"``.
        y : float, optional
            The threshold, for ``"cdf"``.
        limits : tuple, optional
            For a mean or a quantile, the limits to which the value is clipped, as in
            :meth:`predict_mean`.

        Returns
        -------
        MarginalEffects
            Call its ``summary()`` or ``summary_frame()``.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.get_margeff(which="cdf", y=5.5).margeff.round(2)
        array([-0.19])
        """
        outcome = self._outcome(which, q=q, y=y, limits=limits)
        outcome = outcome or self._outcome("mean" if self._predicts_mean else "median")
        return self._marginal_effects(outcome, variables, at, by)

    def predict_conditional(self, data: Any = None) -> pd.Series:
        """Predict the mean of the hidden value, given each row's predictors and its own interval.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors and the response. By default, the fitted rows.

        Returns
        -------
        Series
            The means, on the index of ``data``. They vary less than the hidden values do, so use
            :meth:`impute` for a further analysis.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.predict_conditional({"alcohol": [12], "ql": [4.5], "qh": [5.5]}).round(2).tolist()
        [5.2]
        """
        new = self._rows(data, response=True)
        lower, upper = new.response or np.zeros((2, 0))
        self.model.check_support(upper, new.index[new.complete])
        means = partial(self._within, self._distribution.mean_within, lower=lower, upper=upper)
        return self._by_row(new.spread_out(means, ()), new.index)

    def impute(self, m: int, seed: int = 0) -> pd.DataFrame:
        """Draw plausible hidden values for the fitted rows, each within its own interval.

        Each column first draws the parameters from their sampling distribution, and then each
        value from the fitted distribution, cut to the row's interval. Analyse each column as if it
        were data, and pool the results by Rubin's rules. Use the fit's weights there. With
        frequency weights, repeat the rows before you fit, since each gets one draw in a column.

        Parameters
        ----------
        m : int
            The number of imputations.
        seed : int, default 0
            The same seed gives the same draws.

        Returns
        -------
        DataFrame
            The columns 0 to ``m - 1``, on the index of the fitted rows. An exact row keeps its
            value.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> wine = ism.datasets.load_wine()
        >>> draws = ismf.intreg("[ql, qh] ~ alcohol", wine).fit().impute(5)
        >>> draws.shape, bool(draws[0].between(wine.ql, wine.qh).all())
        ((1599, 5), True)
        """
        m, sample, root = checks.whole("m", m, 1), self.model.sample, self._inference.root
        rng, n = np.random.default_rng(checks.whole("seed", seed, 0)), len(sample)
        if not self._inference.predicts:
            raise self._no_formula("Imputations")
        memory.require(n * m, f"Imputing {count(n, 'row')} {m:,} times", "Use a smaller m.")
        draws = np.empty((m, n))
        for values in draws:
            drawn = self._fit.at(self._fit.vector + root @ rng.standard_normal(root.shape[1]))
            chance, indices = rng.uniform(1e-16, 1 - 1e-16, n), self._drawn_indices(drawn, rng)
            values[:] = self._distribution.quantile_within(
                chance, sample.lower, sample.upper, *indices
            )
        return pd.DataFrame(draws.T, sample.index, copy=False)
