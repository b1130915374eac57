/* As much of Zephyr as the templates use, over standard input and output. Reading the clock takes 2 ms. */
#include <stdint.h>
#include <stdlib.h>

#define CONFIG_SYS_CLOCK_TICKS_PER_SEC 10000

static inline void k_panic(void) { abort(); }
static inline void k_yield(void) { exit(0); }

static inline int64_t k_uptime_ticks(void) {
  static int64_t now;
  return now += 20;
}

static inline uint64_t k_cycle_get_64(void) { return (uint64_t)k_uptime_ticks() * 100; }
static inline unsigned sys_clock_hw_cycles_per_sec(void) { return 1000000; }
