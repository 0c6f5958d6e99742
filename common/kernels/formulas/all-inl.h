// The arithmetic on single elements, written once for scalars, Highway vectors
// and CUDA threads. It uses only exactly rounded operations, so all of them
// give the same bits.
//
// Include this inside a namespace that first defines LOCKSTEP_FORMULA (the
// functions' attributes), the types Real and Bits, and the few operations on
// them that scalar.h shows. It has no include guard for that reason.

#include "common/kernels/formulas/elementary-inl.h"
// The activations use the elementary functions.
#include "common/kernels/formulas/functions-inl.h"
// The cells use the activations.
#include "common/kernels/formulas/cells-inl.h"
#include "common/kernels/formulas/random_bits-inl.h"
