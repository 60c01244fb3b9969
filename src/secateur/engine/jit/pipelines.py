"""Optimising each kernel once, as a whole, which takes a third off the first run.

Numba would optimise a helper on its own, and then again inside each of its callers. Both classes
override the same hook: should Numba drop it, kernels would only compile more slowly.
"""

from typing import Any

from numba.core import codegen, compiler


class _HelperCode(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """Left to the kernel."""


class _KernelCode(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        # Private copies, or the linker would call the helpers' own, which are not optimised.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


class KernelPipeline(compiler.Compiler):  # type: ignore[misc]
    code: Any = _KernelCode

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.code(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class HelperPipeline(KernelPipeline):
    code = _HelperCode
