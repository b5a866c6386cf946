/* The dynamic loader would run static initializers, which may hold AVX instructions, before the
   module could check the CPU. Under another name it leaves them for RunInitializers(). */
SECTIONS {
  .deferred_init : {
    HIDDEN(jaxlib_builder_initializers = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    HIDDEN(jaxlib_builder_initializers_end = .);
  }
} INSERT AFTER .fini_array;
