// Each kernel adds to every element, so a state whose elements differ has been torn.
kernel void add(uint amount, global uint* state) { state[get_global_id(0)] += amount; }

// Fails its request for an amount of 13, after half of the work-items have written.
kernel void add_checked(uint amount, global uint* state, global uint* status) {
  if (amount == 13 && get_global_id(0) % 2) {
    status[0] = 1;
  } else {
    state[get_global_id(0)] += amount;
  }
}

// The result depends on the order of the messages.
kernel void chain(global const uint* values, global uint* hash) { *hash = *hash * 31 + values[0]; }

kernel void show(global const uint* state, global uint* copy) {
  copy[get_global_id(0)] = state[get_global_id(0)];
}

kernel void add_each(global const uint* amounts, global uint* state) {
  state[get_global_id(0)] += amounts[get_global_id(0)];
}

kernel void fail(global uint* values, global uint* status) { status[0] = 1; }
