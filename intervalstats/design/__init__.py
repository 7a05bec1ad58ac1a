"""From a formula and a table to the arrays that models fit.

``syntax`` cuts a formula into atoms, such as ``np.log(x)``. ``compile`` settles an atom's names and
looks its calls up in ``rules``. ``evaluate`` runs it on the data, with the help of ``missing``.
``factors`` and ``terms`` turn the values into columns, ``sample`` holds the rows that are fitted,
and ``folds`` builds them again from training rows. ``specification`` ties these steps together.
"""
