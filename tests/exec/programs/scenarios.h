// Each test program is a list of scenarios, of which its first argument picks one.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define REQUIRE(condition)                                                  \
  do {                                                                      \
    if (!(condition)) {                                                     \
      std::fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition); \
      std::exit(3);                                                         \
    }                                                                       \
  } while (false)

#define OK(call) REQUIRE((call) == 0)

struct Scenario {
  const char* name;
  void (*run)();
};

#define SCENARIO(name) \
  Scenario { #name, name }

inline int run_scenario(int argc, char** argv, std::initializer_list<Scenario> scenarios) {
  for (const Scenario& scenario : scenarios) {
    if (argc < 2 || std::strcmp(argv[1], scenario.name) != 0) continue;
    scenario.run();
    std::printf("%s is done\n", scenario.name);
    return 0;
  }
  return 2;
}
