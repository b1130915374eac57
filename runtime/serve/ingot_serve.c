/* Tensors go straight between the link and the model's memory, so a frame needs no buffer. */
#include "ingot_serve.h"

#include "ingot_models.h"
#include "ingot_protocol.h"

/* Returns 0, or what cut the frame off: INGOT_START, or -1. */
static int receive(void* data, size_t bytes, uint32_t* crc) {
  for (size_t i = 0; i < bytes; ++i) {
    int byte = ingot_link_read();
    const int flip = byte == INGOT_ESCAPE ? INGOT_FLIP : 0;
    if (flip) byte = ingot_link_read();
    if (byte < 0 || byte == INGOT_START) return byte;
    ((uint8_t*)data)[i] = (uint8_t)(byte ^ flip);
    *crc = ingot_crc(*crc, (uint8_t)(byte ^ flip));
  }
  return 0;
}

static uint32_t transmit(const void* data, size_t bytes, uint32_t crc) {
  uint8_t chunk[64];
  size_t used = 0;
  for (size_t i = 0; i < bytes; ++i) {
    const uint8_t byte = ((const uint8_t*)data)[i];
    crc = ingot_crc(crc, byte);
    if (ingot_needs_escape(byte)) chunk[used++] = INGOT_ESCAPE;
    chunk[used++] = ingot_needs_escape(byte) ? byte ^ INGOT_FLIP : byte;
    if (used + 2 > sizeof chunk || i + 1 == bytes) {
      ingot_link_write(chunk, used);
      used = 0;
    }
  }
  return crc;
}

static void reply_with(const struct ingot_reply* reply, const struct ingot_tensors* tensors) {
  const uint8_t start = INGOT_START;
  ingot_link_write(&start, 1);
  uint32_t crc = transmit(reply, sizeof *reply, 0);
  for (size_t i = 0; tensors != NULL && i < tensors->count; ++i)
    crc = transmit(tensors->data(i), tensors->bytes[i], crc);
  transmit(&crc, sizeof crc, 0);
}

static const struct ingot_model* find_model(uint32_t fingerprint) {
  size_t index = 0;
  while (ingot_model_at(index) != NULL && ingot_model_at(index)->fingerprint != fingerprint) ++index;
  return ingot_model_at(index);
}

static void carry_out(const struct ingot_request* request, const struct ingot_model* model,
                      struct ingot_reply* reply) {
  if (request->command == INGOT_RESET) model->reset();
  if (request->command != INGOT_RUN) return;
  const uint64_t start = ingot_ticks();
  for (uint32_t i = 0; i < request->inferences && reply->status == 0; ++i) reply->status = model->run();
  reply->ticks = ingot_ticks() - start;
}

/* Called after INGOT_START. Returns as `receive` does. */
static int answer(void) {
  struct ingot_request request;
  uint32_t crc = 0;
  int cut = receive(&request, sizeof request, &crc);
  if (cut) return cut;
  const struct ingot_model* model = find_model(request.fingerprint);
  const size_t inputs = model != NULL && request.command == INGOT_LOAD ? model->inputs.count : 0;
  for (size_t i = 0; i < inputs && !cut; ++i)
    cut = receive(model->inputs.data(i), model->inputs.bytes[i], &crc);
  const uint32_t computed = crc;
  uint32_t sent = 0;
  if (!cut) cut = receive(&sent, sizeof sent, &crc);
  if (cut) return cut;

  struct ingot_reply reply = {request.tag, 0, 0, ingot_ticks_per_second()};
  if (sent != computed) {
    reply.status = INGOT_DAMAGED;
  } else if (model == NULL) {
    reply.status = INGOT_NO_SUCH_MODEL;
  } else {
    carry_out(&request, model, &reply);
  }
  reply_with(&reply, reply.status == 0 && request.command == INGOT_FETCH ? &model->outputs : NULL);
  return 0;
}

void ingot_serve(void) {
  for (int byte = 0; byte >= 0;) byte = byte == INGOT_START ? answer() : ingot_link_read();
}
