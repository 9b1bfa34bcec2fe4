/* The node's state file, as one library of one process sees it. layout.py defines its structs. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "layout.h"

#pragma GCC visibility push(hidden)

typedef enum { NODE_READY, NODE_NO_DRIVER, NODE_VERSION_MISMATCH } NodeStatus;

extern Node *node;
/* The cards that this process can open, in bus order. */
extern Gpu *visible_gpus[MAX_GPUS];
extern int visible_count;

/* Its place among them, or -1. */
int visible_index(const Gpu *gpu);
/* The N of its /dev/nvidiaN. */
int minor_number(const Gpu *gpu);

NodeStatus node_attach(void);
void node_detach(void);
int library_cuda_version(void);
/* The share of a card's GEMM rate and memory bandwidth that the loaded driver gets out of it. */
double driver_speed(void);
double monotonic_seconds(void);

/* Takes the card's lock and brings it up to the present. */
void gpu_lock(Gpu *gpu);
void gpu_unlock(Gpu *gpu);
Gpu gpu_snapshot(Gpu *gpu);
_Noreturn void block_for_ever(void);

/* A process has one slot on each card on which it has a context. Claiming gives -1 if none is free. */
int process_slot_claim(Gpu *gpu);
void process_slot_release(Gpu *gpu, int slot);
/* -1 if the slot is free, and 0 if its owner is outside our pid namespace. */
pid_t process_slot_owner(const Gpu *gpu, int slot);
uint64_t gpu_used_bytes(const Gpu *gpu);
uint64_t gpu_free_bytes(const Gpu *gpu);

#pragma GCC visibility pop
