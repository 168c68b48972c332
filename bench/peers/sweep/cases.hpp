// How a peer of the sweep gets its cases. It is called as
//   PROGRAM DEVICE FOLDER
// and reads a line for each case:
//   JOB OPTION TYPE LEN OTHER ROUNDS CALLS
// The case's arrays are the files 0 and 1 in the folder. It answers with a line that has its name
// and the median seconds of a call, or with an empty line if it has no such function.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <iostream>

#include "../clock.hpp"

// One of a case's arrays, mapped from its file.
template <class T> struct Mapped {
  const T* begin;
  size_t len;

  explicit Mapped(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY);
    len = lseek(file, 0, SEEK_END) / sizeof(T);
    void* start = mmap(nullptr, len * sizeof(T), PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    if (start == MAP_FAILED) fail("cannot map " + path);
    close(file);
    begin = static_cast<const T*>(start);
  }
  Mapped(const Mapped&) = delete;
  ~Mapped() { munmap(const_cast<T*>(begin), len * sizeof(T)); }
};

struct SweepCase : Clock {
  std::string folder, job, option, type;
  size_t len, other;

  template <class T> Mapped<T> array(int index) const {
    return Mapped<T>(folder + "/" + std::to_string(index));
  }
};

struct Timed {
  const char* peer = nullptr;
  double seconds = 0;
};

template <class Time> void answer_cases(const char* folder, Time time) {
  SweepCase c;
  c.folder = folder;
  while (std::cin >> c.job >> c.option >> c.type >> c.len >> c.other >> c.rounds >> c.calls) {
    const Timed timed = time(c);
    if (timed.peer) std::cout << timed.peer << ' ' << timed.seconds;
    std::cout << std::endl;
  }
}
