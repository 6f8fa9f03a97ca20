"""The one error that users are meant to read."""


class InputError(Exception):
    """Something the user gave us, or their machine, is at fault. The message names the cause and the fix.

    The command line prints it without a traceback and exits with 2; the dashboard shows it as text.
    """
