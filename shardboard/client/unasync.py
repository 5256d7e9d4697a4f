"""Makes blocking methods of async ones, which never suspend when they run over `BlockingTransport`."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, get_args

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Blocking:
    def __init__(self, operations: Any) -> None:
        self._operations = operations


def blocking(
    declared: Callable[Concatenate[Any, Parameters], Awaitable[Result]],
) -> Callable[Concatenate[Blocking, Parameters], Result]:
    @wraps(declared, updated=())
    def method(self: Blocking, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return _finish(getattr(self._operations, declared.__name__)(*args, **kwargs))  # type: ignore[no-any-return]

    return method


def blocking_stream(
    declared: Callable[Concatenate[Any, Parameters], AsyncGenerator[Result, None]],
) -> Callable[Concatenate[Blocking, Parameters], Generator[Result, None, None]]:
    @wraps(declared, updated=())
    def method(self: Blocking, /, *args: Any, **kwargs: Any) -> Generator[Result, None, None]:
        return _finish_each(getattr(self._operations, declared.__name__)(*args, **kwargs))

    signature = inspect.signature(declared)
    item: Any = get_args(signature.return_annotation)[0]
    vars(method)["__signature__"] = signature.replace(return_annotation=Generator[item, None, None])
    return method


def _finish(call: Awaitable[Result]) -> Result:
    try:
        next(call.__await__())
    except StopIteration as stop:
        result: Result = stop.value
        return result
    raise RuntimeError("a blocking call tried to suspend")


def _finish_each(items: AsyncGenerator[Result, None]) -> Generator[Result, None, None]:
    try:
        while (item := _finish(anext(items, None))) is not None:
            yield item
    finally:
        _finish(items.aclose())
