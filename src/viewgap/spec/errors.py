"""The one exception that users are meant to see."""


class ViewgapError(Exception):
    """Bad input. The message names the file, the cause and the fix."""
