"""Learning from lab values: a trained calibration and some samples make a new calibration.

`learner.Learner` writes a `lesson.Teaching` for one target, in this order:

1. `screening` holds wild values back.
2. `offset` removes what the spectra have in common outside the domain, for LWPLS.
3. `drift` explains the errors that remain, and becomes a `correction`.
4. `members` and `growth` put the samples into libraries, domains and raw limits.
5. `record` judges all that on values which it had not yet seen, and sets the interval.

`lesson.apply` makes the calibration from the teachings. Nothing here reads the training rows.
"""
