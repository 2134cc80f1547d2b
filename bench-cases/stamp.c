// Records FLAGS in the section where wasmbench looks for them.
#if defined(__wasm__)
__asm__(".section .custom_section..wasmbench.flags,\"\",@\n.ascii \"" FLAGS "\"\n");
#elif defined(__ELF__)
__attribute__((used, section(".wasmbench.flags"))) static const char flags[] = FLAGS;
#endif
