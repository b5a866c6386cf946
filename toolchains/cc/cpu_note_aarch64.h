/* As cpu_note_x86_64.h, for the instruction sets that go beyond ARMv8-A with NEON. Each has the
   name that /proc/cpuinfo gives it. */

#pragma GCC system_header

#if !defined(JAXLIB_BUILDER_DISPATCHED) && !defined(__ASSEMBLER__) && !defined(__CUDA_ARCH__)

/* The compiler leaves the macro's name as it is, unless it may use that instruction set. */
#define JAXLIB_BUILDER_TEXT(text) #text
#define JAXLIB_BUILDER_VALUE(macro) JAXLIB_BUILDER_TEXT(macro)
#define JAXLIB_BUILDER_NOTE(name, macro)                                          \
  __asm__(".ifnc " JAXLIB_BUILDER_VALUE(                                          \
      __ARM_FEATURE_##macro) ",__ARM_FEATURE_" #macro                             \
                             "\n"                                                 \
                             ".pushsection jaxlib_builder_cpu,\"aR\",@progbits\n" \
                             ".asciz \"" #name "\"\n.popsection\n.endif")

JAXLIB_BUILDER_NOTE(CRC32, CRC32);
JAXLIB_BUILDER_NOTE(ATOMICS, ATOMICS);
JAXLIB_BUILDER_NOTE(FPHP, FP16_SCALAR_ARITHMETIC);
JAXLIB_BUILDER_NOTE(ASIMDHP, FP16_VECTOR_ARITHMETIC);
JAXLIB_BUILDER_NOTE(ASIMDRDM, QRDMX);
JAXLIB_BUILDER_NOTE(JSCVT, JCVT);
JAXLIB_BUILDER_NOTE(FCMA, COMPLEX);
JAXLIB_BUILDER_NOTE(LRCPC, RCPC);
JAXLIB_BUILDER_NOTE(SHA3, SHA3);
JAXLIB_BUILDER_NOTE(ASIMDDP, DOTPROD);
JAXLIB_BUILDER_NOTE(SVE, SVE);
JAXLIB_BUILDER_NOTE(ASIMDFHM, FP16_FML);
JAXLIB_BUILDER_NOTE(SVE2, SVE2);
JAXLIB_BUILDER_NOTE(FRINT, FRINT);
JAXLIB_BUILDER_NOTE(I8MM, MATMUL_INT8);
JAXLIB_BUILDER_NOTE(BF16, BF16);
JAXLIB_BUILDER_NOTE(SME, SME);

#undef JAXLIB_BUILDER_NOTE
#undef JAXLIB_BUILDER_VALUE
#undef JAXLIB_BUILDER_TEXT

#endif
