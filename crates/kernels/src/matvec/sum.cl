// What the matrix-vector kernels of both shapes share. The host defines REAL.
//
// A matrix is `outer` lines of `inner` consecutive elements. A "dot" kernel multiplies each line by
// x; a "blend" kernel adds the lines up, weighted by x if there is one. Either may cut what it sums
// over into parts of `part_len`, and then writes a line of results for each part. A second blend
// adds those up, or the work-group that ends last; see parts.cl.
//
// There may be several `vectors`, one after another in x. A part's line of results then has those
// of each in turn. A work-group takes `vectors_a_group` of them, and sums for each in the order
// that it would for one alone.

// Every fused multiplication is written out, so that all kernels round alike.
#pragma OPENCL FP_CONTRACT OFF

#define PARAMETERS                                                                             \
  global const REAL *restrict matrix, global const REAL *restrict x, global const REAL *old_y, \
      global REAL *y, ulong outer, ulong inner, ulong part_len, uint lanes, uint vectors,      \
      uint vectors_a_group, REAL alpha, REAL beta, global uint *status, uint checked,          \
      uint parts_to_add, global void *memory, global REAL *own_parts

// Names this group's vectors, and its place among the groups that have the same ones. Neighbouring
// groups take the same entries, which one of them brings into the cache for all.
#define TAKE_VECTORS(may_be_several)                                                   \
  const uint vector_groups = may_be_several ? (vectors - 1) / vectors_a_group + 1 : 1; \
  const uint vector_group = may_be_several ? (uint)group_id() % vector_groups : 0;     \
  const ulong group = may_be_several ? (uint)group_id() / vector_groups : group_id();  \
  const uint first_vector = vector_group * vectors_a_group;                            \
  const uint end_vector = may_be_several ? min(vectors, first_vector + vectors_a_group) : 1

// Adds a short sum to a long one, and keeps what that rounds away (Knuth's two-sum). So the error
// does not grow with the length.
#define ACCUMULATE(type, high, low, addend)       \
  {                                               \
    const type term = addend, sum = high + term;  \
    const type part = sum - high;                 \
    low += (high - (sum - part)) + (term - part); \
    high = sum;                                   \
  }

// After an infinity the low part is a NaN that means nothing.
#define TOTAL(high, low) (isfinite(low) ? high + low : high)

// Whether the entries and factors in the sum for one result are all finite. Only results that are
// not finite come here. Inlined, this changes the kernels' registers, and NVIDIA's take 40% longer.
__attribute__((noinline)) bool has_finite_terms(global const REAL* matrix, global const REAL* x,
                                                ulong outer, ulong inner, ulong part_len,
                                                bool is_dot, ulong part, uint vector, ulong index) {
  const ulong summed = is_dot ? inner : outer, start = part * part_len,
              end = min(start + part_len, summed);
  global const REAL* entries = matrix + (is_dot ? index * inner : index);
  bool is_finite = true;
  for (ulong k = start; k < end && is_finite; k++) {
    is_finite =
        isfinite(entries[is_dot ? k : k * inner]) && (!x || isfinite(x[vector * summed + k]));
  }
  return is_finite;
}

// Writes the result at `index` of a part, and fails the request if finite input made it infinite or
// a NaN. As in BLAS, a factor of 0 leaves out its term, even a NaN. `y` and `old_y` may be one
// buffer.
#define STORE(is_dot, part, vector, index, sum)                                               \
  {                                                                                           \
    const ulong at = ((ulong)(part)*vectors + (vector)) * (is_dot ? outer : inner) + (index); \
    const REAL old = beta == 0 ? 0 : old_y[at];                                               \
    const REAL result = (alpha == 0 ? 0 : alpha * (sum)) + (beta == 0 ? 0 : beta * old);      \
    y[at] = result;                                                                           \
    if (!isfinite(result) && checked && isfinite(alpha) && isfinite(beta) && isfinite(old) && \
        (alpha == 0 ||                                                                        \
         has_finite_terms(matrix, x, outer, inner, part_len, is_dot, part, vector, index))) { \
      atomic_or(status, 1);                                                                   \
    }                                                                                         \
  }
