// The kernels of the tests.

kernel void square(global const int* matrix, global int* squared) {
  const size_t order = get_global_size(0), column = get_global_id(0), row = get_global_id(1);
  int sum = 0;
  for (size_t k = 0; k < order; k++) sum += matrix[row * order + k] * matrix[k * order + column];
  squared[row * order + column] = sum;
}

kernel void copy_if_asked(global const int* from, global int* to) {
#ifdef ASKED
  to[get_global_id(0)] = from[get_global_id(0)];
#endif
}

kernel void group_minimum(global const int* values, global int* minima, local int* seen) {
  seen[get_local_id(0)] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) > 0) return;
  int least = seen[0];
  for (size_t k = 1; k < get_local_size(0); k++) least = min(least, seen[k]);
  minima[get_group_id(0)] = least;
}

kernel void broadcast(constant int* value, global int* copies) {
  copies[get_global_id(0)] = *value;
}

kernel void twice(global int* values) { values[get_global_id(0)] *= 2; }

kernel void twice_by_scratch(global int* values, global int* scratch) {
  const size_t id = get_global_id(0);
  scratch[id] += values[id];
  values[id] += scratch[id];
}

void scan_group(global int* values, local int* seen) {
  seen[get_local_id(0)] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  int sum = 0;
  for (size_t k = 0; k < get_local_id(0); k++) sum += seen[k];
  values[get_global_id(0)] = sum;
}

kernel void local_first(local int* seen, global int* values) { scan_group(values, seen); }

kernel void local_last(global int* values, local int* seen) { scan_group(values, seen); }

kernel void add(global int* values, int amount) { values[get_global_id(0)] += amount; }

kernel void copy_two(global const int* a, global int* a_copy, global const int* b,
                     global int* b_copy) {
  a_copy[get_global_id(0)] = a[get_global_id(0)];
  b_copy[get_global_id(0)] = b[get_global_id(0)];
}

// Each work-item writes its three ids, at its place in the range.
kernel void ids(global uint4* all) {
  size_t place = 0;
  for (int d = 2; d >= 0; d--) {
    place = place * get_global_size(d) + get_global_id(d) - get_global_offset(d);
  }
  all[place] = (uint4)(get_global_id(0), get_global_id(1), get_global_id(2), get_local_size(0));
}

kernel void refuse_negative(global const int* values, global uint* status) {
  if (values[get_global_id(0)] < 0) atomic_max(status, (uint)get_global_id(0) + 1);
}

kernel void count_down(global int* values, global uint* status) {
  if (--values[0] == 0) status[0] = 1;
}

kernel void halve(global int* values, global int* largest) {
  atomic_max(largest, values[get_global_id(0)] /= 2);
}

// Takes long, and then counts itself.
kernel void slow(global uint* state, uint rounds) {
  uint x = state[1];
  for (uint round = 0; round < rounds; round++) x = (x ^ (x >> 7)) * 2654435761u + 1;
  state[0] += 1;
  state[1] = x;
}

kernel void remember(global uint* kept, uint generation, global uint* seen) {
  seen[0] = generation;
  seen[1] = kept[0]++;
}

typedef struct {
  float2 position;
  float mass;
  uint id;
} Particle;

typedef float real;

kernel void push(global Particle* particles, float2 step, Particle marked, global real* masses) {
  global Particle* particle = particles + get_global_id(0);
  if (particle->id == marked.id) particle->position += step;
  masses[get_global_id(0)] = particle->mass;
}
