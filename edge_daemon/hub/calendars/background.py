"""Runs a calendar's blocking call, and lets only a safe message out of it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from edge_daemon.hub.calendars.booking import CalendarError

Result = TypeVar("Result")


def run_in_thread(job: Callable[[], Result], future: Future[Result]) -> None:
    """The thread is a daemon, so that the hub's exit waits for no calendar."""

    def run() -> None:
        try:
            future.set_result(job())
        except CalendarError as error:
            future.set_exception(error)
        except Exception as error:
            # Its text could quote the calendar, so only its kind is told.
            why = f"The calendar's answer is not as expected ({type(error).__name__})."
            future.set_exception(CalendarError(f"{why} Check the room's calendar cell."))

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, name="calendar", daemon=True).start()
