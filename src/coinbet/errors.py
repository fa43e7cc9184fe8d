class UserError(Exception):
    """A fault that the user can mend. Commands print its message, and no traceback."""
