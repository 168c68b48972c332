// Chooses a sort's steps from the counts of its digits. Every work-group comes to the same choice.
//
// Bytes in which all keys agree get no pass. If a few leading bytes tell almost all keys apart,
// only those get one, and runs.cl does the rest.

// A step is a byte to sort by, or one of these.
#define FINISH_RUNS 8
#define COPY 9

typedef struct {
  // Four bits a step, lowest first. The fallback follows if the planned steps meet a long run.
  ulong planned, fallback;
  uint planned_count, fallback_count;
  // The bits below the leading bytes.
  uint shift;
} Steps;

// The most other keys that a key is expected to share its run with. Keys are seldom spread
// evenly, and with more some runs would be too long.
#define MOST_RUN_MATES 0.5f

// For a byte that is spread evenly over distinct keys, the chi-squared statistic is about DIGITS.
// It grows in proportion if keys share their leading bytes in a way that no single byte shows.
#define MOST_CHI_SQUARED (4.0f * DIGITS)

// For each byte: the chi-squared statistic of its counts, or infinity if all keys have one digit.
INLINE_ON_PTX void measure_bytes(global const HANDED_OVER uint* counts, uint len,
                                 local float* scratch, local float* statistics) {
  const float mean = (float)len / DIGITS;
  for (uint k = item_id(); k < KEY_BYTES * 32; k += GROUP_SIZE) {
    float sum = 0;
    UNROLL for (uint digit = 0; digit < DIGITS / 32; digit++) {
      const uint count = counts[k * (DIGITS / 32) + digit];
      sum += count == len ? INFINITY : (count - mean) * (count - mean);
    }
    scratch[k] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint byte = item_id(); byte < KEY_BYTES; byte += GROUP_SIZE) {
    float sum = 0;
    UNROLL_ON_PTX for (uint k = 0; k < 32; k++) sum += scratch[byte * 32 + (k + byte) % 32];
    statistics[byte] = sum / mean;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// The steps alternate between the results and a spare array, and end in the results. If those have
// taken the input's place, the first step must write the spare array, so their number must be even.
void choose_steps(local const float* statistics, uint len, bool is_in_place, local Steps* steps) {
  ulong all = 0, leading = 0;
  uint all_count = 0, leading_count = 0, shift = 0;
  float run_mates = len;
  bool has_even_byte = false;
  for (int byte = KEY_BYTES - 1; byte >= 0; byte--) {
    if (isinf(statistics[byte])) continue;
    all = all << 4 | byte, all_count++;
    run_mates *= (1 + statistics[byte] / len) / DIGITS;
    has_even_byte |= statistics[byte] < MOST_CHI_SQUARED;
    if (leading_count == 0 && has_even_byte && run_mates <= MOST_RUN_MATES) {
      leading = all | (ulong)FINISH_RUNS << 4 * all_count, leading_count = all_count + 1;
      shift = 8 * byte;
    }
  }
  const bool is_shorter = leading_count > 0 && leading_count < all_count;
  ulong planned = is_shorter ? leading : all;
  uint count = is_shorter ? leading_count : all_count;
  while (count == 0 || (is_in_place && count % 2 == 1)) planned = planned << 4 | COPY, count++;
  steps->planned = planned, steps->planned_count = count, steps->shift = shift;
  steps->fallback = all | (ulong)COPY << 4 * all_count;
  steps->fallback_count = is_shorter ? all_count + all_count % 2 : 0;
}
