"""The report: it turns `SharedFindings` into a page, figures and tables, and computes nothing.

`pages` lists the sections of each kind of report. Each `*_section` module lays out one section,
and takes its sentences from the template of the same name in `templates/`.
"""
