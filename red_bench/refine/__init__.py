"""From a user's rows, and perhaps an equation, to a better equation.

`core.refine` is the whole job. The command line reaches it through `request.prepare`, and
scikit-learn through `estimator.REDRegressor`.
"""
