import logging

logger = logging.getLogger("runguard")

_warned: set[str] = set()


def warn_once(message: str, *details: object) -> None:
    """Logs a warning unless the same message, whatever its details, has been logged."""
    if message not in _warned:
        _warned.add(message)
        logger.warning(message, *details)
