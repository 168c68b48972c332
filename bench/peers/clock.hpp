// How every peer in C++ is timed.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

[[noreturn]] inline void fail(const std::string& why) {
  std::fprintf(stderr, "%s\n", why.c_str());
  std::exit(1);
}

struct Clock {
  int rounds, calls;

  // Calls are sent back to back, with one wait at the end. The first round warms up.
  template <class Call, class Wait> double seconds(Call call, Wait wait) const {
    std::vector<double> all;
    for (int round = 0; round <= rounds; round++) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < calls; i++) call();
      wait();
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      if (round > 0) all.push_back(took.count() / calls);
    }
    std::sort(all.begin(), all.end());
    return all[all.size() / 2];
  }
};
