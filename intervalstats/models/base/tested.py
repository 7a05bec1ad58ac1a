"""The third layer of all results: tests of hypotheses, and marginal effects."""

from typing import Any

import numpy as np
from scipy import special

from intervalstats.arrays import Array
from intervalstats.design.predictors import INTERCEPT
from intervalstats.effects.changes import changes
from intervalstats.effects.margins import MarginalEffects, Outcome
from intervalstats.errors import InputError, UnavailableError
from intervalstats.inference import hypotheses
from intervalstats.inference.base import Contrast, Inference
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.estimator import E
from intervalstats.inference.linear import spans
from intervalstats.models.base.fitted import M
from intervalstats.models.base.inferred import Inferred
from intervalstats.report.cells import figure
from intervalstats.report.summary import Fact
from intervalstats.wording import listing, near_match, quote


class Tested(Inferred[M, E]):
    """The tests of all models, from a formula's covariance or the bootstrap's."""

    @property
    def _testing(self) -> Inference:
        """The inference that tests and effects read."""
        return self._inference

    @property
    def _tested(self) -> Estimate:
        """The estimate whose coefficients hypotheses name."""
        self._require_coefficients()
        if self.model.estimator.selects:
            raise UnavailableError(
                f"Tests are not valid for {self.model.name}, whose coefficients are shrunk and "
                "selected. Test with ls or crm."
            )
        return self._testing.estimate

    def _restrictions(self, r_matrix: Any) -> tuple[Array, Array]:
        return hypotheses.restrictions(r_matrix, self._tested.keys)

    def _testable(self, matrix: Array) -> Array:
        if np.isnan(self._testing.errors(Contrast(matrix))).any():
            raise self._no_formula("Tests of these coefficients")
        if (held := matrix.any(axis=0) & self._tested.constrained).any():
            names = np.array(hypotheses.spelled(self._tested.keys))[held].tolist()
            raise InputError(
                f"A constraint holds {listing(names)}, and no Wald test is valid there. "
                "Test in a model without constraints, such as crm."
            )
        return matrix

    def t_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses about the coefficients, each on its own.

        Parameters
        ----------
        r_matrix : str, list of str, array_like or tuple
            Text such as ``"x = 0, a - 2 * b = 1"``, a matrix R for R b = 0, or a pair (R, q) for
            R b = q. With two equations, ``"mid:x"`` names the coefficient in one of them, and
            ``"x"`` makes a hypothesis for each.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
            It prints as a table, and has ``effect``, ``sd``, ``pvalue`` and ``conf_int()``.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> round(float(fit.t_test("alcohol = 0.4").pvalue), 3)
        0.016
        """
        matrix, null = self._restrictions(r_matrix)
        return hypotheses.t_test(self._testing, self._testable(matrix), null)

    def wald_test(
        self,
        r_matrix: Any,
        *,
        use_f: bool | None = None,
        adjust: bool | None = None,
        scalar: bool = True,
    ) -> Any:
        """Test linear hypotheses about the coefficients together.

        Parameters
        ----------
        r_matrix : str, list of str, array_like or tuple
            The hypotheses, as for :meth:`t_test`.
        use_f : bool, optional
            Whether to use the F or the chi-squared distribution. The default follows ``use_t``.
        adjust : bool, optional
            Whether the F test allows for a covariance from few clusters, as Stata's ``svy`` does.
            That is the default with strata.
        scalar : bool
            It is accepted as in statsmodels. The statistic is always a number.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
            It has ``statistic`` and ``pvalue``.
        """
        matrix, null = self._restrictions(r_matrix)
        return hypotheses.wald_test(self._testing, self._testable(matrix), null, use_f, adjust)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Any = None,
        combine_terms: list[str] | None = None,
        *,
        adjust: bool | None = None,
        scalar: bool = True,
    ) -> Any:
        """Test each term of the formula as a whole, such as all the levels of a factor.

        With two equations, a term is tested in both at once.

        Parameters
        ----------
        skip_single : bool
            Whether to leave out the terms that have only one coefficient.
        extra_constraints : list of (str, hypotheses), optional
            Further rows, each with a name and hypotheses as for :meth:`t_test`.
        combine_terms : list of str, optional
            For each of these names, a further row tests all the terms that contain it.
        adjust : bool, optional
            As for :meth:`wald_test`.
        scalar : bool
            It is accepted as in statsmodels. Each statistic is always a number.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            Its ``table`` has one row for each term. A term that cannot be tested, because it has
            more coefficients than the clusters allow or sits on a constraint, gets NaN.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> survey = ism.datasets.load_income()
        >>> fit = ismf.intreg("[income_lo, income_hi] ~ C(educ) + age", survey, "lognormal").fit()
        >>> fit.wald_test_terms().table["df_constraint"].to_dict()
        {'Intercept': 1, 'C(educ)': 6, 'age': 1}
        """
        terms = np.array(self._tested.terms)
        chosen = [(str(term), terms == term) for term in dict.fromkeys(terms)]
        chosen = [(term, own) for term, own in chosen if not skip_single or own.sum() > 1]
        for name in combine_terms or ():
            if not (own := np.char.find(terms, name) >= 0).any():
                raise InputError(f"No term contains {quote(name)}.{near_match(name, terms)}")
            chosen.append((name, own))
        tests = [(name, self._all_zero(own, adjust)) for name, own in chosen]
        tests += [(name, self.wald_test(r, adjust=adjust)) for name, r in extra_constraints or ()]
        return hypotheses.term_tests(tests, "F" if self.use_t else "chi2")

    def _all_zero(self, chosen: Array, adjust: bool | None) -> Any:
        """The test that these coefficients are all zero, or None if it cannot be made."""
        matrix = (np.flatnonzero(chosen)[:, None] == np.arange(len(chosen))).astype(float)
        try:
            return hypotheses.wald_test(self._testing, self._testable(matrix), 0, None, adjust)
        except InputError:
            return None

    def _wald_facts(self) -> list[Fact]:
        """The summary's test that no predictor matters, if it can be made."""
        slopes = np.array(self._tested.terms) != INTERCEPT
        if not self.model.sample.x.intercept or not slopes.any():
            return []
        if np.isnan(self._testing.errors(Contrast())[slopes]).any():
            return []
        clustered = self._inference.covariance.kind == "cluster"
        if (test := self._all_zero(slopes, clustered)) is None:
            return [("Wald test", "too few clusters" if clustered else "not possible")]
        is_f = test.distribution == "F"
        return [
            (f"Wald {test.distribution}", figure(float(test.statistic), ".2f")),
            ("Wald df", f"{test.df_num:,}, {test.df_denom:,.0f}" if is_f else int(test.df_denom)),
            ("Wald p-value", figure(float(test.pvalue), ".3g")),
        ]

    def compare_lr_test(self, restricted: "Tested[Any, Any]") -> tuple[float, float, int]:
        """Test a smaller model against this one by the ratio of their likelihoods.

        Parameters
        ----------
        restricted : Results
            The fit of a special case of this model, to the same rows.

        Returns
        -------
        statistic : float
            Twice the difference of the log-likelihoods.
        pvalue : float
            Its p-value, from the chi-squared distribution.
        df_diff : int
            The difference in the number of parameters.
        """
        if not isinstance(restricted, Tested):
            raise InputError("restricted must be the results of a fit, as .fit() returns them.")
        large, small = self._log_likelihood(), restricted._log_likelihood()
        if not (self._inference.trusts_model and restricted._inference.trusts_model):
            raise InputError(
                "A likelihood-ratio test needs independent rows and a correct model, so it is not "
                "valid with sampling weights, clusters, or robust or bootstrap errors. "
                "Use wald_test() or wald_test_terms()."
            )
        if problem := self.model.differs_from(restricted.model):
            raise InputError(
                f"The two fits have different {problem}, so their likelihoods cannot be compared. "
                "Drop the incomplete rows first, and give both the same data and response."
            )
        df = len(self._fit.vector) - len(restricted._fit.vector)
        if df <= 0 or not self._nests(restricted):
            raise InputError(
                f"{quote(restricted.model.formula)} is not a special case of "
                f"{quote(self.model.formula)} with its options. Call compare_lr_test on the larger "
                "model. To choose among models that are not nested, compare their AICs."
            )
        statistic = max(2 * (large - small), 0.0)
        return statistic, float(special.chdtrc(df, statistic)), df

    def _log_likelihood(self) -> float:
        raise UnavailableError(f"{self.model.name} has no likelihood. Use wald_test().")

    def _nests(self, other: "Tested[Any, Any]") -> bool:
        """Whether this model can give the other's linear predictor."""
        sample = self.model.sample
        offset = 0 if sample.x.offset is None else sample.x.offset
        return spans(sample.x, other._fit.latent(other.model.sample.x) - offset, sample.weights)

    def get_margeff(self, variables: str | list[str] | None = None) -> MarginalEffects:
        """Give each predictor's effect on the prediction, averaged over the fitted rows.

        The effect of a number is a slope, taken through every transform and interaction that it
        enters. That of a factor is the difference between each level and the first.

        Parameters
        ----------
        variables : str or list of str, optional
            The predictors whose effects are wanted. By default, all of them.

        Returns
        -------
        MarginalEffects
            Call its ``summary()`` or ``summary_frame()``. It has errors if this fit has.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> wine = ism.datasets.load_wine()
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol + I(alcohol**2)", wine).fit()
        >>> fit.get_margeff().summary_frame()["dy/dx"].round(2).to_dict()
        {'alcohol': 0.38}
        """
        return self._marginal_effects(Estimate.predict, "prediction", variables)

    def _marginal_effects(self, outcome: Outcome, name: str, variables: Any) -> MarginalEffects:
        """The effects on ``outcome(estimate, x)``, which the title calls ``name``."""
        wanted = [variables] if isinstance(variables, str) else variables
        return MarginalEffects.of(
            self._testing,
            outcome,
            changes(self.model.design, wanted),
            self.model.sample.weights,
            f"Average Marginal Effects on the {name.title()}",
            self.model.endog_names,
            tests=not self.model.estimator.selects,
            advice=self.model.without_formula,
        )
