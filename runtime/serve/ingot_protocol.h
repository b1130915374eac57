/* How `ingot run --device micro` talks to firmware, over any stream of bytes.
 *
 * The host sends a request and waits for its reply. Each is a frame: INGOT_START, a head, any tensors, and
 * the CRC-32 of the head and the tensors. All is little-endian. INGOT_START occurs nowhere else, so either
 * side recovers from a frame that was cut off, and firmware may print between frames. */
#ifndef INGOT_PROTOCOL_H_
#define INGOT_PROTOCOL_H_

#include <stdint.h>

#define INGOT_START 0xC0  /* which no UTF-8 text has */
#define INGOT_ESCAPE 0xDB /* the next byte has been XORed with INGOT_FLIP */
#define INGOT_FLIP 0x20

/* Commands. */
#define INGOT_RESET 1 /* takes the model's state back to the initial one */
#define INGOT_LOAD 2  /* the request carries the inputs */
#define INGOT_RUN 3
#define INGOT_FETCH 4 /* the reply carries the outputs */

/* Statuses, beside the model's own. */
#define INGOT_NO_SUCH_MODEL (-100)
#define INGOT_DAMAGED (-101)

struct ingot_request {
  uint32_t tag;
  uint32_t fingerprint; /* of the model */
  uint32_t command;
  uint32_t inferences; /* for INGOT_RUN */
};

struct ingot_reply {
  uint32_t tag; /* the request's */
  int32_t status;
  uint64_t ticks; /* that the inferences took */
  uint64_t ticks_per_second;
};

/* The others are QEMU's Ctrl-A, and XON and XOFF, which some adapters take for themselves. */
static inline int ingot_needs_escape(uint8_t byte) {
  return byte == INGOT_START || byte == INGOT_ESCAPE || byte == 0x01 || byte == 0x11 || byte == 0x13;
}

/* zlib's CRC-32, which starts at 0. */
static inline uint32_t ingot_crc(uint32_t crc, uint8_t byte) {
  crc = ~crc ^ byte;
  for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
  return ~crc;
}

#endif
