"""From a formula and a table to the arrays that models fit.

``syntax`` cuts a formula into atoms, such as ``np.log(x)``. ``compile`` makes each an
``expression``, and looks its calls up in ``rules``. ``evaluate`` runs it, with the help of
``missing``. ``factors`` and ``terms`` turn the values into columns, ``sample`` holds the rows that
are fitted, and ``folds`` builds them again from training rows. ``specification`` ties these
together.
"""
