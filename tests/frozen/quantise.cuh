// A header of release 4's quantise.cu, which its winner lists. Never edit this file.
__device__ signed char rounded(float value) { return __float2int_rn(127 * value); }
