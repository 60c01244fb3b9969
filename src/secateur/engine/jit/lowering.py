"""The machine code of what `instructions.py` declares."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from secateur.engine.jit.instructions import add_pair, prefetch

_PAIR = ir.VectorType(ir.DoubleType(), 2)


def _prefetch(builder: Any, address: Any) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data


def _add_pair(builder: Any, address: Any, *numbers: Any) -> None:
    address, pair = builder.bitcast(address, _PAIR.as_pointer()), _PAIR(ir.Undefined)
    for lane, number in enumerate(numbers):
        pair = builder.insert_element(pair, number, cgutils.int32_t(lane))
    builder.store(builder.fadd(builder.load(address, align=8), pair), address, align=8)


def _compile_as(function: Callable[..., None], write_code: Callable[..., None]) -> None:
    """`write_code` is given the address of `array[index]`, and the other arguments."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], signature.args[1], types.intp)
        write_code(builder, builder.gep(array.data, [index]), *arguments[2:])
        return context.get_dummy_value()

    type_callable(function)(lambda _: lambda array, index, first=None, second=None: types.void)
    lower_builtin(function, types.VarArg(types.Any))(lower)


_compile_as(prefetch, _prefetch)
_compile_as(add_pair, _add_pair)
