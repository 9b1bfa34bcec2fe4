#include "physics.h"

#include <math.h>

/* A real card takes about a minute to settle. This one does so within the lab's two-second burn. */
static const double HEAT_TIME_CONSTANT_SECONDS = 0.4;
/* Stands in for NVML's one-second average. */
static const double AVERAGE_TIME_CONSTANT_SECONDS = 0.3;
/* A GPU stays fed while its host thread waits for a core, so load lasts while work is queued. */
static const double QUEUED_HOLD_SECONDS = 0.5;
static const double DRAINED_HOLD_SECONDS = 0.02;
static const double AWAKE_HOLD_SECONDS = 1.5;
/* Clocks up, but no GEMM. */
static const double AWAKE_EXTRA_WATTS = 45;
/* Copies wait for memory, so a limit costs nothing until it is under this share of what they would draw. */
static const double COPY_KNEE = 0.75;

static double demand_watts(const Card *card, Activity activity) {
    if (activity == COMPUTING) return card->curve_watts[card->curve_points - 1];
    if (activity == COPYING) return card->copy_watts;
    return card->idle_watts + (activity == AWAKE ? AWAKE_EXTRA_WATTS : 0);
}

static double speed_at(const Card *card, double watts) {
    double low_watts = 0, low_speed = 0;
    for (int i = 0; i < card->curve_points; i++) {
        double high_watts = card->curve_watts[i], high_speed = card->curve_speed[i];
        if (watts <= high_watts)
            return low_speed + (high_speed - low_speed) * (watts - low_watts) / (high_watts - low_watts);
        low_watts = high_watts;
        low_speed = high_speed;
    }
    return low_speed;
}

/* The draw at which GEMM runs as fast as a locked clock lets it. */
static double locked_watts(const Gpu *gpu) {
    const Card *card = &gpu->card;
    if (!gpu->locked_mhz) return INFINITY;
    double speed = (double)gpu->locked_mhz / card->sm_mhz.loaded, low_watts = 0, low_speed = 0;
    for (int i = 0; i < card->curve_points; i++) {
        double high_watts = card->curve_watts[i], high_speed = card->curve_speed[i];
        if (speed <= high_speed)
            return low_watts + (high_watts - low_watts) * (speed - low_speed) / (high_speed - low_speed);
        low_watts = high_watts;
        low_speed = high_speed;
    }
    return INFINITY;
}

static bool has_steady_load(const Gpu *gpu) {
    return gpu->steady_watts > 0 && !gpu_is_lost(gpu) && !gpu_is_hung(gpu);
}

static double copy_speed_at(const Card *card, double watts) {
    return fmin(1, watts / (COPY_KNEE * card->copy_watts));
}

OperatingPoint operating_point(const Gpu *gpu) {
    const Card *card = &gpu->card;
    double now = gpu->updated_at;
    Activity activity = now < gpu->loaded_until ? (Activity)gpu->load : now < gpu->awake_until ? AWAKE : IDLE;
    double demand = demand_watts(card, activity);
    if (activity < COPYING && has_steady_load(gpu)) {
        activity = COMPUTING;
        demand = fmax(demand, fmin(gpu->steady_watts, demand_watts(card, COMPUTING)));
    }
    if (activity == COMPUTING) demand = fmin(demand, locked_watts(gpu));
    double allowed = fmin(demand, effective_limit_milliwatts(gpu) / 1000.0);
    double coolable = (card->max_operating_celsius - AMBIENT_CELSIUS) / card->celsius_per_watt;
    bool too_hot = gpu->celsius >= card->max_operating_celsius && allowed > coolable;
    double watts = too_hot ? coolable : allowed;
    return (OperatingPoint){
        .activity = activity,
        .watts = watts,
        .speed = activity == COPYING ? copy_speed_at(card, watts) : speed_at(card, watts),
        .power_capped = allowed < demand,
        .thermal_slowdown = too_hot,
    };
}

static double approach(double value, double target, double seconds, double time_constant_seconds) {
    return target + (value - target) * exp(-seconds / time_constant_seconds);
}

/* Advances to `until`, or to the next change of operating point if that comes first. */
static void advance_one_stretch(Gpu *gpu, double until) {
    OperatingPoint point = operating_point(gpu);
    bool is_loaded = point.activity >= COPYING;
    double works_for_seconds = fmin(gpu->faults.lost_after_seconds, gpu->faults.hang_after_seconds);
    double fails_at = is_loaded ? gpu->updated_at + (works_for_seconds - gpu->load_seconds) : INFINITY;
    until = fmin(until, fails_at);
    if (gpu->updated_at < gpu->loaded_until) until = fmin(until, gpu->loaded_until);
    if (point.activity == AWAKE) until = fmin(until, gpu->awake_until);

    double ceiling = gpu->card.max_operating_celsius;
    double settled = AMBIENT_CELSIUS + point.watts * gpu->card.celsius_per_watt;
    double too_hot_at = INFINITY;
    if (settled > ceiling && gpu->celsius < ceiling)
        too_hot_at = gpu->updated_at +
                     HEAT_TIME_CONSTANT_SECONDS * log((settled - gpu->celsius) / (settled - ceiling));
    until = fmin(until, too_hot_at);

    double seconds = until - gpu->updated_at;
    if (point.thermal_slowdown || until == too_hot_at) gpu->celsius = ceiling;
    else gpu->celsius = approach(gpu->celsius, settled, seconds, HEAT_TIME_CONSTANT_SECONDS);
    gpu->average_watts = approach(gpu->average_watts, point.watts, seconds, AVERAGE_TIME_CONSTANT_SECONDS);
    gpu->energy_joules += point.watts * seconds;
    if (is_loaded) gpu->load_seconds += seconds;
    if (until == fails_at) {
        gpu->load_seconds = works_for_seconds;
        gpu->loaded_until = until;
    }
    if (point.power_capped) gpu->power_capped_seconds += seconds;
    if (point.thermal_slowdown) gpu->thermal_slowdown_seconds += seconds;
    gpu->updated_at = until;
}

void physics_advance(Gpu *gpu, double now) {
    if (gpu->updated_at == 0) gpu->updated_at = now;
    while (gpu->updated_at < now) advance_one_stretch(gpu, now);
}

void physics_work(Gpu *gpu, int process_slot, Activity activity, double seconds) {
    double now = gpu->updated_at;
    gpu->awake_until = now + seconds + AWAKE_HOLD_SECONDS;
    if (activity < COPYING || gpu_is_lost(gpu) || gpu_is_hung(gpu)) return;
    if (activity == COMPUTING && now >= gpu->loaded_until) gpu->rose_at[gpu->rises++ % RISES_KEPT] = now;
    gpu->load = activity;
    gpu->load_slot = process_slot;
    gpu->loaded_until = now + seconds + QUEUED_HOLD_SECONDS;
}

void physics_drained(Gpu *gpu, int process_slot) {
    if (gpu->load_slot == process_slot)
        gpu->loaded_until = fmin(gpu->loaded_until, gpu->updated_at + DRAINED_HOLD_SECONDS);
}
