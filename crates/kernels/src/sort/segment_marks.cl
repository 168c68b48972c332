// What the kernels of a sort of segments share. The first turns the offsets into marks: a bit for
// each place where a segment begins, and a list of the long segments, which have more than WINDOW
// keys. The bits cut the keys into segments whatever the offsets hold.
//
// The marks are words: the number of long segments and of their keys; a start and a length for
// each; and the bits, for two windows beyond the keys.

#define BAD_ENDS 1
#define FALLING 2
#define OWN_OFFSETS (GROUP_SIZE == 1 ? 4096 : 4)

#define most_long(len) ((len) / WINDOW)
#define heads_of(marks, len) ((marks) + 2 + 2 * most_long(len))

void check_ends(global const ulong* offsets, ulong count, ulong len, global uint* status) {
  if (count == 0 || offsets[0] != 0 || offsets[count - 1] != len) atomic_or(status, BAD_ENDS);
}

void check_segment(global const ulong* offsets, ulong segment, global uint* status) {
  if (offsets[segment] <= offsets[segment + 1]) return;
  atomic_or(status, FALLING);
  atomic_max(status + 1, ~(uint)min(segment, (ulong)UINT_MAX - 1));
}

GROUP_KERNEL void mark_segments(ARRAY(all_offsets), global void* all_marks, ulong len,
                                global uint* status) {
  global const ulong* offsets = start_of(ulong, all_offsets);
  global uint *marks = all_marks, *heads = heads_of(marks, len);
  const ulong count = len_of(ulong, all_offsets), first = get_global_id(0) * OWN_OFFSETS;
  if (first == 0) {
    check_ends(offsets, count, len, status);
    atomic_or(heads, 1), atomic_or(heads + len / 32, 1u << len % 32);
  }
  uint word = 0, bits = 0;
  for (ulong segment = first; segment < first + OWN_OFFSETS && segment + 1 < count; segment++) {
    const ulong start = offsets[segment], stop = offsets[segment + 1];
    check_segment(offsets, segment, status);
    if (start >= stop || stop > len) continue;
    if (bits && start / 32 != word) atomic_or(heads + word, bits), bits = 0;
    word = start / 32, bits |= 1u << start % 32;
    if (stop - start <= WINDOW) continue;
    const uint entry = atomic_inc(marks);
    atomic_add(marks + 1, (uint)(stop - start));
    if (entry < most_long(len))
      vstore2((uint2)((uint)start, (uint)(stop - start)), 1 + entry, marks);
  }
  if (bits) atomic_or(heads + word, bits);
}

uint lowest_bit(uint bits) { return 31 - clz(bits & -bits); }

// The same ends, for the keys from `start` on.
INLINE_ON_PTX Ends from_key(Ends ends, uint start) {
  ends.keys += start, ends.new_keys += start, ends.new_payloads += start;
  return ends;
}

// The kernel of the short segments has a work-group for each window. It takes the segments that
// begin there, and so sees two windows.
#define SHORT_PARAMETERS ARRAY(input), ARRAY(all_marks), SORT_RESULTS
#define OPEN_WINDOW                                                                 \
  const uint len = len_of(KEY, input), window = group_id() * WINDOW;                \
  const Ends all = {start_of(KEY, input), 0, all_new_keys, all_new_payloads, true}; \
  const Ends ends = from_key(all, window);                                          \
  global const uint* marks = start_of(uint, all_marks);                             \
  global const uint* window_heads = heads_of(marks, len) + window / 32

#define HEAD_WORDS (2 * WINDOW / 32)
