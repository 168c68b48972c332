// How a work-item keeps its running value `own`, and forms an output from it.
// `since_base` is the fold of all values that come after `base`.
//
// A rounded sum adds the base last, for each output, which is the order that its promises need. Any
// other operator starts from the base.

#if ROUNDED_SUM
#define first_own(base) IDENTITY
#define output(base, since_base, own) to_result(combine(base, since_base))
#else
#define first_own(base) (base)
#define output(base, since_base, own) to_result(own)
#endif
