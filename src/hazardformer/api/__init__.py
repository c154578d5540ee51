"""The whole jobs that Python programs and the command line call: a pipeline on a user's files."""
