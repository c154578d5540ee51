"""Judging predicted risks against outcomes. Nothing here sees a model."""
