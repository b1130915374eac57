/* The firmware's side of `ingot run --device micro`. */
#ifndef INGOT_SERVE_H_
#define INGOT_SERVE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Answers requests until the link ends, which a serial port never does. */
void ingot_serve(void);

/* What a board provides. Open the link before anything else uses it. */
void ingot_link_open(void);
int ingot_link_read(void); /* waits for a byte; -1 at the end */
void ingot_link_write(const void* data, size_t bytes);
uint64_t ingot_ticks(void);
uint64_t ingot_ticks_per_second(void);

#ifdef __cplusplus
}
#endif

#endif
