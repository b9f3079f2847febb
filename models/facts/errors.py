"""Failures that a user can act on. Commands and pages show them as one line, with no traceback."""

from pydantic import ValidationError


class InviewError(Exception):
    pass


def first_problem(error: ValidationError) -> str:
    """A validation error as `key: what is wrong`."""
    problem = error.errors(include_url=False)[0]
    key = ".".join(map(str, problem["loc"]))
    message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
