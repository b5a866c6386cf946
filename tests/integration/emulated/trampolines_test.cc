// Calls libc through trampolines, with arguments in every argument register and on the stack.

#include <cstring>

#ifndef __aarch64__
#error "This test is for a cross build."
#endif

extern "C" int sprintf(char*, const char*, ...);
extern "C" int NotInLibc();

int main() {
  // The first call looks the function up, and the second jumps straight to it.
  for (int call = 0; call < 2; ++call) {
    char text[100];
    sprintf(text, "%d%d%d%d%d%d%d %g%g%g%g%g%g%g%g%g", 1, 2, 3, 4, 5, 6, 7, 1., 2., 3., 4., 5., 6.,
            7., 8., 9.);
    if (std::strcmp(text, "1234567 123456789") != 0) return 1;
  }
  return NotInLibc() == 7 ? 0 : 2;
}
