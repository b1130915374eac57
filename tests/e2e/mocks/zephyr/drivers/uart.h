#include <unistd.h>

static inline int uart_poll_in(const struct device* uart, unsigned char* byte) {
  return uart->is_ready && read(STDIN_FILENO, byte, 1) == 1 ? 0 : -1;
}

static inline void uart_poll_out(const struct device* uart, unsigned char byte) {
  if (!uart->is_ready || write(STDOUT_FILENO, &byte, 1) != 1) _exit(1);
}
