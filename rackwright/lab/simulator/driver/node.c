#include "node.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "kernel_reports.h"
#include "physics.h"

Node *node;
Gpu *visible_gpus[MAX_GPUS];
int visible_count;

/* Volatile, because the lab patches it in the binary to package other releases. */
static const volatile char marked_version[sizeof VERSION_MARK - 1 + VERSION_BYTES] =
    VERSION_MARK DRIVER_VERSION;

/* Locks on the open file keep NVML and CUDA apart within one process; the mutex does so for threads.
 * No descriptor of the file is ever closed, since that would drop the process's slots. */
static int lock_descriptor = -1;
static pthread_mutex_t update_mutex = PTHREAD_MUTEX_INITIALIZER;
static char state_path[PATH_MAX];
static bool attached;

static struct flock one_byte(short type, off_t offset) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

static void set_lock(short type, off_t offset) {
    struct flock lock = one_byte(type, offset);
    while (fcntl(lock_descriptor, F_OFD_SETLKW, &lock) && errno == EINTR) {
    }
}

static struct flock lock_holder(off_t offset) {
    struct flock lock = one_byte(F_WRLCK, offset);
    fcntl(lock_descriptor, F_OFD_GETLK, &lock);
    return lock;
}

/* A forked child would otherwise share its parent's locks, and exclude nobody. It has no slots yet. */
static void reopen_in_child(void) {
    update_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    close(lock_descriptor);
    lock_descriptor = open(state_path, O_RDWR | O_CLOEXEC);
    if (attached) set_lock(F_RDLCK, CLIENT_LOCK);
}

int minor_number(const Gpu *gpu) {
    int minor = 0;
    for (const Gpu *earlier = node->gpus; earlier < gpu; earlier++) minor += !earlier->faults.absent;
    return minor;
}

int visible_index(const Gpu *gpu) {
    for (int index = 0; index < visible_count; index++)
        if (visible_gpus[index] == gpu) return index;
    return -1;
}

static bool has_device_file(const Gpu *gpu) {
    const char *slash = strrchr(state_path, '/');
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%.*snvidia%d", slash ? (int)(slash + 1 - state_path) : 0, state_path,
             minor_number(gpu));
    return access(path, F_OK) == 0;
}

/* A container has a file nvidiaN beside the state for each card that it was given. A host has none. */
static void find_visible_gpus(void) {
    Gpu *end = node->gpus + node->gpu_count;
    for (Gpu *gpu = node->gpus; gpu < end; gpu++)
        if (!gpu->faults.absent && has_device_file(gpu)) visible_gpus[visible_count++] = gpu;
    if (visible_count) return;
    for (Gpu *gpu = node->gpus; gpu < end; gpu++)
        if (!gpu->faults.absent) visible_gpus[visible_count++] = gpu;
}

static bool map_state(void) {
    const char *path = getenv("RACKWRIGHT_SIMULATOR_STATE");
    snprintf(state_path, sizeof state_path, "%s", path ? path : "/dev/nvidiactl");
    /* Checked before opening: on a machine with a real driver, the default is its device. */
    struct stat file;
    if (stat(state_path, &file) || !S_ISREG(file.st_mode) || file.st_size != sizeof(Node)) return false;
    int descriptor = open(state_path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0) return false;
    Node *mapped = mmap(NULL, sizeof(Node), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapped != MAP_FAILED && memcmp(mapped->magic, STATE_MAGIC, sizeof STATE_MAGIC) == 0 &&
        (lock_descriptor = open(state_path, O_RDWR | O_CLOEXEC)) >= 0) {
        node = mapped;
        find_visible_gpus();
        pthread_atfork(NULL, NULL, reopen_in_child);
        return true;
    }
    if (mapped != MAP_FAILED) munmap(mapped, sizeof(Node));
    close(descriptor);
    return false;
}

static void library_version(char version[VERSION_BYTES]) {
    for (int i = 0; i < VERSION_BYTES; i++) version[i] = marked_version[sizeof VERSION_MARK - 1 + i];
}

int library_cuda_version(void) {
    char version[VERSION_BYTES];
    library_version(version);
    int branch = atoi(version);
    return branch >= 595 ? 13020 : branch >= 590 ? 13010 : branch >= 580 ? 13000 : 12080;
}

double driver_speed(void) {
    return strncmp(node->driver_version, SLOW_DRIVER_VERSION, VERSION_BYTES) ? 1 : 0.85;
}

/* With no client and no persistence, the driver lets go of a card and forgets its settings. */
static void forget_unheld_settings(void) {
    if (lock_holder(CLIENT_LOCK).l_type != F_UNLCK) return;
    for (Gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        gpu_lock(gpu);
        if (!gpu->persistence && lock_holder(CLIENT_LOCK).l_type == F_UNLCK) {
            gpu->limit_milliwatts = gpu->card.default_limit_milliwatts;
            gpu->locked_mhz = 0;
            gpu->energy_joules = 0;
        }
        gpu_unlock(gpu);
    }
}

NodeStatus node_attach(void) {
    if (!node && !map_state()) return NODE_NO_DRIVER;
    char version[VERSION_BYTES];
    library_version(version);
    if (strncmp(version, node->driver_version, VERSION_BYTES)) return NODE_VERSION_MISMATCH;
    forget_unheld_settings();
    set_lock(F_RDLCK, CLIENT_LOCK);
    attached = true;
    return NODE_READY;
}

void node_detach(void) {
    attached = false;
    set_lock(F_UNLCK, CLIENT_LOCK);
}

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

void gpu_lock(Gpu *gpu) {
    pthread_mutex_lock(&update_mutex);
    set_lock(F_WRLCK, FIRST_GPU_LOCK + (gpu - node->gpus));
    physics_advance(gpu, monotonic_seconds());
    write_kernel_reports(gpu);
}

void gpu_unlock(Gpu *gpu) {
    set_lock(F_UNLCK, FIRST_GPU_LOCK + (gpu - node->gpus));
    pthread_mutex_unlock(&update_mutex);
}

Gpu gpu_snapshot(Gpu *gpu) {
    gpu_lock(gpu);
    Gpu snapshot = *gpu;
    gpu_unlock(gpu);
    return snapshot;
}

void block_for_ever(void) {
    for (;;) pause();
}

static off_t slot_offset(const Gpu *gpu, int slot) {
    return FIRST_PROCESS_LOCK + (gpu - node->gpus) * MAX_PROCESSES + slot;
}

/* Slots are POSIX locks, whose owner the kernel reports in the asker's pid namespace. */
int process_slot_claim(Gpu *gpu) {
    for (int slot = 0; slot < MAX_PROCESSES; slot++) {
        struct flock lock = one_byte(F_WRLCK, slot_offset(gpu, slot));
        if (fcntl(lock_descriptor, F_SETLK, &lock) == 0) {
            gpu->process_bytes[slot] = 0;
            return slot;
        }
    }
    return -1;
}

void process_slot_release(Gpu *gpu, int slot) {
    struct flock lock = one_byte(F_UNLCK, slot_offset(gpu, slot));
    gpu->process_bytes[slot] = 0;
    fcntl(lock_descriptor, F_SETLK, &lock);
}

pid_t process_slot_owner(const Gpu *gpu, int slot) {
    if (!gpu->process_bytes[slot]) return -1;
    struct flock holder = lock_holder(slot_offset(gpu, slot));
    return holder.l_type == F_UNLCK ? -1 : holder.l_pid;
}

uint64_t gpu_used_bytes(const Gpu *gpu) {
    uint64_t used = gpu->faults.busy_bytes;
    for (int slot = 0; slot < MAX_PROCESSES; slot++)
        if (process_slot_owner(gpu, slot) >= 0) used += gpu->process_bytes[slot];
    return used;
}

uint64_t gpu_free_bytes(const Gpu *gpu) {
    return gpu->card.memory_bytes - gpu->card.reserved_bytes - gpu_used_bytes(gpu);
}
