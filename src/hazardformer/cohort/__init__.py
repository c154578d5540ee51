"""From a user's files to checked cohorts and their folds.

There is a reader for each kind of input: `reading` (a cohort), `second` (one to validate on),
`new_people`, `risks` and `typed_frame`. They build on `columns` and `rows`, and stop with
`questions` at signs of `designs` and `leaks`.
"""
