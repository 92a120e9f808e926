"""The errors that ulpine raises. Each is also the built-in error that Python code expects."""


class Error(Exception):
    """The base of every error that ulpine raises."""


class InvalidInput(Error, ValueError):
    """A program, file or argument is wrong."""


class Unsupported(Error, NotImplementedError):
    """The input is valid, but ulpine cannot do what it asks."""


class ExchangeError(Unsupported, BufferError):
    """An array cannot cross to or from another library in the way that was asked."""


class ResourceError(Error, OSError):
    """The system refused something: memory, a file, a library."""


class InternalError(Error, RuntimeError):
    """A fault in ulpine itself."""
