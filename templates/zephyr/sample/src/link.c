/* The link is the console's UART. */
#include <zephyr/device.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>

#include "ingot_serve.h"

static const struct device* const uart = DEVICE_DT_GET(DT_CHOSEN(zephyr_console));

void ingot_link_open(void) {
  if (!device_is_ready(uart)) k_panic();
}

int ingot_link_read(void) {
  unsigned char byte;
  while (uart_poll_in(uart, &byte) != 0) k_yield();
  return byte;
}

void ingot_link_write(const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) uart_poll_out(uart, ((const unsigned char*)data)[i]);
}

#ifdef CONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER
uint64_t ingot_ticks(void) { return k_cycle_get_64(); }
uint64_t ingot_ticks_per_second(void) { return sys_clock_hw_cycles_per_sec(); }
#else
/* Coarser, but 32 bits of cycles may wrap during a sample. */
uint64_t ingot_ticks(void) { return (uint64_t)k_uptime_ticks(); }
uint64_t ingot_ticks_per_second(void) { return CONFIG_SYS_CLOCK_TICKS_PER_SEC; }
#endif
