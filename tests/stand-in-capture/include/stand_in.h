// What a test's program in C or C++ can do on the stand-in driver. It needs no flag to link.
#pragma once
#include <dlfcn.h>
#include <stddef.h>

#define STAND_IN(type, name) ((type)dlsym(dlopen("libcupti.so.13", RTLD_NOW), name))

// A kernel that is said to take `micros`. With no blocks or over 1024 threads it fails, and gives 1.
static inline int stand_in_launch(const char* name, unsigned blocks, unsigned threads, double micros) {
  return STAND_IN(int (*)(const char*, unsigned, unsigned, double), "stand_in_launch")(name, blocks, threads, micros);
}

// Copies these bytes from the GPU to the host.
static inline void stand_in_copy_back(const void* results, size_t bytes) {
  STAND_IN(void (*)(const void*, size_t), "stand_in_copy_back")(results, bytes);
}

// What the last kernel found in shared memory that it did not write: 0, or the poison.
static inline unsigned stand_in_shared_word(void) { return STAND_IN(unsigned (*)(void), "stand_in_shared_word")(); }

// What a new allocation holds: 0, or the poison.
static inline unsigned stand_in_new_word(void) { return STAND_IN(unsigned (*)(void), "stand_in_new_word")(); }

static inline void stand_in_allocate_managed(void) { STAND_IN(void (*)(void), "stand_in_allocate_managed")(); }
