#include "toolchains/vendor/trampolines.inc"

library libc, 7, "libc.so.6", "", "Install it."
trampoline sprintf, libc, JaxlibBuilderReturnFailure
trampoline NotInLibc, libc, JaxlibBuilderReturnFailure
