// The operator of a job that scans counts, whatever its values are; see operator.cl.

#define ACC ulong
#define ACC_BYTES 8
#define IDENTITY 0ul
#define OP_SUM 1
#define FLOATING 0
#define to_bits(x) (x)
#define from_bits(x) (x)

ACC combine(ACC a, ACC b) { return a + b; }
