// A library in the style of a vendor's.

#ifndef TESTS_INTEGRATION_SAMPLE_KERNELS_TINY_H_
#define TESTS_INTEGRATION_SAMPLE_KERNELS_TINY_H_

#define TINY_ABI 7
#define tinyScale tinyScale_v2

extern "C" {
float tinyScale(float x, int factor);
float tinyUnreleased(float x);
}

#endif  // TESTS_INTEGRATION_SAMPLE_KERNELS_TINY_H_
