"""Learning from lab values: a trained calibration and some samples make a new calibration.

`Learner` screens the values, tries each on a calibration that has not seen it, and writes a `Lesson`.
`apply` makes the calibration from a lesson. Neither reads the training rows.
"""
