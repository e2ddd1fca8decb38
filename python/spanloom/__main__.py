"""The `spanloom` command."""

import signal
import sys

from spanloom._native import run_command


def main() -> None:
    # Python's own handler would act only after the command has ended. A caller who ignores Ctrl-C still may.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(sys.argv))


if __name__ == "__main__":
    main()
