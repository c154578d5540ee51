"""Checks of a cohort's file. Each returns a `Finding`, or None if it has nothing to ask.

Their patterns and thresholds are in `hazardformer.cohort.rules`.
"""
