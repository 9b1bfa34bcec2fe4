/* NVML: start-up, handles, identity, settings and processes. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "nvml_internal.h"

/* The owner of busy_memory. Like a host's pid seen from a container, it names no process here. */
#define FOREIGN_PID 4194304

static pthread_mutex_t init_mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int init_count;

nvmlReturn_t nvmlInit_v2(void) {
    pthread_mutex_lock(&init_mutex);
    NodeStatus status = init_count ? NODE_READY : node_attach();
    if (status == NODE_READY) init_count++;
    pthread_mutex_unlock(&init_mutex);
    if (status == NODE_NO_DRIVER) return NVML_ERROR_DRIVER_NOT_LOADED;
    return status == NODE_VERSION_MISMATCH ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t nvmlInitWithFlags(unsigned int flags) {
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void) {
    pthread_mutex_lock(&init_mutex);
    nvmlReturn_t status = init_count ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
    if (init_count && --init_count == 0) node_detach();
    pthread_mutex_unlock(&init_mutex);
    return status;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NO_PERMISSION: return "Insufficient Permissions";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH: return "Driver/library version mismatch";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH: return "Argument version mismatch";
    default: return "Unknown Error";
    }
}

static nvmlReturn_t copy_text(char *destination, unsigned int capacity, const char *text) {
    if (!destination) return NVML_ERROR_INVALID_ARGUMENT;
    if (strlen(text) >= capacity) return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(destination, text);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length) {
    return init_count ? copy_text(version, length, node->driver_version) : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
    if (!version) return NVML_ERROR_INVALID_ARGUMENT;
    *version = library_cuda_version();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    return nvmlSystemGetCudaDriverVersion(version);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count) {
    if (!init_count) return NVML_ERROR_UNINITIALIZED;
    if (!count) return NVML_ERROR_INVALID_ARGUMENT;
    *count = visible_count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device) {
    if (!init_count) return NVML_ERROR_UNINITIALIZED;
    if (!device || index >= (unsigned)visible_count) return NVML_ERROR_INVALID_ARGUMENT;
    /* Real drivers report a lost card in both ways. */
    Gpu gpu = gpu_snapshot(visible_gpus[index]);
    if (gpu_is_lost(&gpu)) return gpu.faults.lost_after_seconds ? NVML_ERROR_GPU_IS_LOST : NVML_ERROR_UNKNOWN;
    *device = (nvmlDevice_t)visible_gpus[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    if (!init_count) return NVML_ERROR_UNINITIALIZED;
    if (!uuid || !device) return NVML_ERROR_INVALID_ARGUMENT;
    for (int index = 0; index < visible_count; index++)
        if (strcmp(uuid, visible_gpus[index]->card.uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device) {
    if (!init_count) return NVML_ERROR_UNINITIALIZED;
    unsigned domain, bus, slot;
    if (!bus_id || !device || sscanf(bus_id, "%x:%x:%x", &domain, &bus, &slot) != 3)
        return NVML_ERROR_INVALID_ARGUMENT;
    for (int index = 0; index < visible_count; index++)
        if (!domain && !slot && bus == visible_gpus[index]->card.pci_bus)
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t read_device(nvmlDevice_t device, Gpu *snapshot) {
    if (!init_count) return NVML_ERROR_UNINITIALIZED;
    for (Gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (device != (nvmlDevice_t)gpu) continue;
        *snapshot = gpu_snapshot(gpu);
        if (gpu_is_hung(snapshot)) block_for_ever();
        return gpu_is_lost(snapshot) ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
    }
    return NVML_ERROR_INVALID_ARGUMENT;
}

GETTER(nvmlDeviceGetIndex, unsigned int, true, visible_index((Gpu *)device))
GETTER(nvmlDeviceGetMinorNumber, unsigned int, true, minor_number((Gpu *)device))
GETTER(nvmlDeviceGetPersistenceMode, nvmlEnableState_t, true, gpu.persistence)

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length) {
    QUERY(device, name);
    return copy_text(name, length, gpu.card.name);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length) {
    QUERY(device, uuid);
    return copy_text(uuid, length, gpu.card.uuid);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char *version, unsigned int length) {
    QUERY(device, version);
    return copy_text(version, length, gpu.card.vbios);
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned int length) {
    QUERY(device, serial);
    if (strstr(gpu.card.name, "GeForce")) return NVML_ERROR_NOT_SUPPORTED;
    char text[NVML_DEVICE_SERIAL_BUFFER_SIZE];
    snprintf(text, sizeof text, "SIMULATED-%.8s", gpu.card.uuid + strlen("GPU-"));
    return copy_text(serial, length, text);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    QUERY(device, pci);
    *pci = (nvmlPciInfo_t){
        .bus = gpu.card.pci_bus,
        .pciDeviceId = gpu.card.pci_device_id,
        .pciSubSystemId = gpu.card.pci_subsystem_id,
    };
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, (uint8_t)pci->bus, 0);
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT, 0,
             (uint8_t)pci->bus, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    QUERY(device, major && minor);
    *major = gpu.card.compute_major;
    *minor = gpu.card.compute_minor;
    return NVML_SUCCESS;
}

static bool may_change_settings(void) { return !node->root_only || geteuid() == 0; }

nvmlReturn_t nvmlDeviceSetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t mode) {
    QUERY(device, mode == NVML_FEATURE_ENABLED || mode == NVML_FEATURE_DISABLED);
    if (!may_change_settings()) return NVML_ERROR_NO_PERMISSION;
    ((Gpu *)device)->persistence = mode;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t device, unsigned int milliwatts) {
    QUERY(device, milliwatts >= gpu.card.min_limit_milliwatts && milliwatts <= gpu.card.max_limit_milliwatts);
    if (!may_change_settings()) return NVML_ERROR_NO_PERMISSION;
    Gpu *live = (Gpu *)device;
    gpu_lock(live);
    if (!live->faults.ignores_limit) live->limit_milliwatts = milliwatts;
    gpu_unlock(live);
    return NVML_SUCCESS;
}

static nvmlReturn_t lock_clock(Gpu *live, unsigned int mhz) {
    if (!supports(live, UNSUPPORTED_LOCKED_CLOCKS)) return NVML_ERROR_NOT_SUPPORTED;
    if (!may_change_settings()) return NVML_ERROR_NO_PERMISSION;
    gpu_lock(live);
    live->locked_mhz = mhz;
    gpu_unlock(live);
    return NVML_SUCCESS;
}

/* Only the top of the range has an effect. */
nvmlReturn_t nvmlDeviceSetGpuLockedClocks(nvmlDevice_t device, unsigned int min_mhz, unsigned int max_mhz) {
    QUERY(device, min_mhz <= max_mhz && max_mhz < NVML_CLOCK_LIMIT_ID_RANGE_START);
    return lock_clock((Gpu *)device, max_mhz < gpu.card.sm_mhz.idle ? gpu.card.sm_mhz.idle : max_mhz);
}

nvmlReturn_t nvmlDeviceResetGpuLockedClocks(nvmlDevice_t device) {
    QUERY(device, true);
    return lock_clock((Gpu *)device, 0);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    QUERY(device, memory);
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = gpu.card.memory_bytes;
    memory->reserved = gpu.card.reserved_bytes;
    memory->used = gpu_used_bytes((Gpu *)device);
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

/* The first version counts what the driver reserves as used. */
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    QUERY(device, memory);
    memory->total = gpu.card.memory_bytes;
    memory->free = gpu_free_bytes((Gpu *)device);
    memory->used = memory->total - memory->free;
    return NVML_SUCCESS;
}

static nvmlProcessInfo_t process_info(pid_t pid, uint64_t bytes) {
    return (nvmlProcessInfo_t){
        .pid = pid, .usedGpuMemory = bytes, .gpuInstanceId = ~0u, .computeInstanceId = ~0u};
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes) {
    QUERY(device, count && (processes || !*count));
    nvmlProcessInfo_t found[MAX_PROCESSES + 1];
    unsigned int capacity = *count;
    *count = 0;
    if (gpu.faults.busy_bytes) found[(*count)++] = process_info(FOREIGN_PID, gpu.faults.busy_bytes);
    for (int slot = 0; slot < MAX_PROCESSES; slot++) {
        pid_t pid = process_slot_owner((Gpu *)device, slot);
        if (pid > 0) found[(*count)++] = process_info(pid, gpu.process_bytes[slot]);
    }
    if (*count > capacity) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned int i = 0; i < *count; i++) processes[i] = found[i];
    return NVML_SUCCESS;
}

/* Nothing can draw on a simulated card. */
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                      nvmlProcessInfo_t *processes) {
    QUERY(device, count && (processes || !*count));
    *count = 0;
    return NVML_SUCCESS;
}
