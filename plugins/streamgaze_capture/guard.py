"""An exception that leaves a plugin's callback ends Capture, and its recording with it."""

import functools
import logging
import traceback

logger = logging.getLogger(__name__)


def guarded(callback):
    """Log what ``callback`` raises instead of passing it on; once, as it may recur each frame."""
    logged = set()

    @functools.wraps(callback)
    def call(*args, **kwargs):
        try:
            return callback(*args, **kwargs)
        except Exception as error:
            if type(error) not in logged:
                logged.add(type(error))
                logger.error("streamgaze: {} failed: {}".format(callback.__name__, error))
                logger.debug(traceback.format_exc())
            return None

    return call
