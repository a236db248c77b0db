//! HSA's two clocks: the system's timestamps, and the ticks of an agent's real-time clock.

use rukh_device::WALL_CLOCK_HZ;

/// Timestamps count nanoseconds.
pub const TIMESTAMP_HZ: u64 = 1_000_000_000;
const NANOSECONDS_PER_TICK: u64 = TIMESTAMP_HZ / WALL_CLOCK_HZ;

/// It counts from the host's start, as AMD's does. Clients compare it with the host's own clocks.
pub fn timestamp() -> u64 {
    rukh_exec::nanoseconds()
}

/// What a kernel's real-time clock showed at a timestamp. A signal keeps its times in these ticks.
pub fn to_agent_ticks(timestamp: u64) -> u64 {
    timestamp / NANOSECONDS_PER_TICK
}

pub fn from_agent_ticks(ticks: u64) -> u64 {
    ticks.saturating_mul(NANOSECONDS_PER_TICK)
}
