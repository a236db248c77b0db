//! The functions on signals. Each order of memory that HSA has a name for gets the strongest.

use crate::agent::Agent;
use crate::session::Face;
use crate::status::{Code, Status, require, require_or};
use rukh_aql::signal::{wait_for_all, wait_for_any};
use rukh_aql::{Condition, Signal, clock, watcher};
use rukh_ffi::{In, Out, Value, export, shown_as};
use rukh_runtime::{Handle, Handles};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

static GROUPS: Handles<Vec<Signal>> = Handles::new();

/// The result of a wait for several signals: the place of the one that ended it, or all ones after a timeout.
#[repr(transparent)]
struct Waited(u32);

impl Default for Waited {
    fn default() -> Self {
        Self(u32::MAX)
    }
}

shown_as!(Waited: |waited| waited.0.to_string());

pub fn checked(signal: Signal) -> Result<Signal, Code> {
    require_or(signal.exists(), Code::INVALID_SIGNAL).map(|()| signal)
}

pub fn compare_and_swap(cell: &AtomicU64, expected: u64, value: u64) -> u64 {
    cell.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
}

/// A timeout counts nanoseconds.
fn patience(timeout: u64) -> Option<Duration> {
    (timeout < u64::MAX).then(|| Duration::from_nanos(timeout))
}

fn conditions(signals: &[Signal], kinds: In<u32>, values: In<i64>) -> Result<Vec<(Signal, Condition)>, Code> {
    let conditions = kinds.to_vec(signals.len())?.into_iter().zip(values.to_vec(signals.len())?);
    Ok(signals.iter().copied().zip(conditions.map(|(kind, value)| Condition::decode(kind, value))).collect())
}

fn wait_in_group(group: Handle, kinds: In<u32>, values: In<i64>, signal: Out<Signal>, value: Out<i64>) -> Status {
    let signals = GROUPS.get(group).ok_or(Code::INVALID_SIGNAL_GROUP)?;
    require(!signal.is_null() && !value.is_null())?;
    let (at, seen) = wait_for_any(&conditions(&signals, kinds, values)?, None).ok_or(Code::INVALID_SIGNAL)?;
    Ok(signal.set(signals[at]).and(value.set(seen))?)
}

fn create(value: i64, count: u32, consumers: In<Agent>, is_shared: bool, signal: Out<Signal>) -> Status {
    signal.require()?;
    let consumers = consumers.to_vec(count as usize)?;
    consumers.iter().try_for_each(|agent| agent.device().map(drop))?;
    require(Agent::all()?.all(|agent| consumers.iter().filter(|&&consumer| consumer == agent).count() <= 1))?;
    Ok(signal.set(if is_shared { Signal::create_shared(value, None)? } else { Signal::create(value)? })?)
}

// Those that return nothing in C may return the old value here.
export!(
    #[aliases(hsa_signal_load: scacquire acquire)]
    fn hsa_signal_load_relaxed(signal: Signal) -> Value<i64> {
        Value(signal.value().unwrap_or(0))
    }

    #[aliases(hsa_signal_store: screlease release)]
    fn hsa_signal_store_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.swap(value, SeqCst)))
    }

    #[aliases(hsa_signal_silent_store: screlease)]
    fn hsa_signal_silent_store_relaxed(signal: Signal, value: u64) -> Value<u64> {
        Value(signal.cell().map_or(0, |cell| cell.swap(value, SeqCst)))
    }

    #[aliases(hsa_signal_exchange: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_exchange_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.swap(value, SeqCst)))
    }

    #[aliases(hsa_signal_add: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_add_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.fetch_add(value, SeqCst)))
    }

    #[aliases(hsa_signal_subtract: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_subtract_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.fetch_sub(value, SeqCst)))
    }

    #[aliases(hsa_signal_and: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_and_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.fetch_and(value, SeqCst)))
    }

    #[aliases(hsa_signal_or: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_or_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.fetch_or(value, SeqCst)))
    }

    #[aliases(hsa_signal_xor: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_xor_relaxed(signal: Signal, value: u64) -> Value<i64> {
        Value(signal.update(|cell| cell.fetch_xor(value, SeqCst)))
    }

    #[aliases(hsa_signal_cas: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_signal_cas_relaxed(signal: Signal, expected: u64, value: u64) -> Value<i64> {
        Value(signal.update(|cell| compare_and_swap(cell, expected, value)))
    }

    #[aliases(hsa_signal_wait: scacquire acquire)]
    fn hsa_signal_wait_relaxed(signal: Signal, condition: u32, value: i64, timeout: u64) -> Value<i64> {
        Value(signal.wait(Condition::decode(condition, value), patience(timeout)).unwrap_or(0))
    }

    fn hsa_amd_signal_wait_any(
        count: u32,
        signals: In<Signal>,
        kinds: In<u32>,
        values: In<i64>,
        timeout: u64,
        _hint: u32,
        value: Out<i64>,
    ) -> Value<Waited> {
        let all = signals.to_vec(count as usize).ok().and_then(|signals| conditions(&signals, kinds, values).ok());
        let Some((at, seen)) = all.and_then(|all| wait_for_any(&all, patience(timeout))) else {
            return Value(Waited::default());
        };
        value.offer(seen);
        Value(Waited(at as u32))
    }

    fn hsa_amd_signal_wait_all(
        count: u32,
        signals: In<Signal>,
        kinds: In<u32>,
        values: In<i64>,
        timeout: u64,
        _hint: u32,
        seen: Out<i64>,
    ) -> Value<Waited> {
        let all = signals.to_vec(count as usize).ok().and_then(|signals| conditions(&signals, kinds, values).ok());
        let Some(met) = all.and_then(|all| wait_for_all(&all, patience(timeout))) else {
            return Value(Waited::default());
        };
        // The program need not ask for the values.
        let _ = seen.set_all(met);
        Value(Waited(0))
    }

    fn hsa_signal_create(value: i64, count: u32, consumers: In<Agent>, signal: Out<Signal>) -> Status {
        create(value, count, consumers, false, signal)
    }

    fn hsa_amd_signal_create(
        value: i64,
        count: u32,
        consumers: In<Agent>,
        attributes: u64,
        signal: Out<Signal>,
    ) -> Status {
        const BETWEEN_PROCESSES: u64 = 2;
        create(value, count, consumers, attributes & BETWEEN_PROCESSES != 0, signal)
    }

    fn hsa_signal_destroy(signal: Signal) -> Status {
        require(signal != Signal::NONE)?;
        require_or(signal.destroy(), Code::INVALID_SIGNAL)
    }

    fn hsa_amd_signal_value_pointer(signal: Signal, pointer: Out<*mut u64>) -> Status {
        Ok(pointer.set(signal.cell().ok_or(Code::INVALID_SIGNAL)?.as_ptr())?)
    }

    fn hsa_signal_group_create(
        count: u32,
        signals: In<Signal>,
        consumer_count: u32,
        consumers: In<Agent>,
        group: Out<Handle>,
    ) -> Status {
        require(count > 0 && consumer_count > 0 && !group.is_null())?;
        consumers.to_vec(consumer_count as usize)?.into_iter().try_for_each(|agent| agent.device().map(drop))?;
        let signals = signals.to_vec(count as usize)?.into_iter().map(checked).collect::<Result<_, _>>()?;
        Ok(group.set(GROUPS.add(Arc::new(signals)))?)
    }

    fn hsa_signal_group_destroy(group: Handle) -> Status {
        GROUPS.remove(group).map(drop).ok_or(Code::INVALID_SIGNAL_GROUP)
    }

    fn hsa_signal_group_wait_any_relaxed(
        group: Handle,
        kinds: In<u32>,
        values: In<i64>,
        _hint: u32,
        signal: Out<Signal>,
        value: Out<i64>,
    ) -> Status {
        wait_in_group(group, kinds, values, signal, value)
    }

    fn hsa_signal_group_wait_any_scacquire(
        group: Handle,
        kinds: In<u32>,
        values: In<i64>,
        _hint: u32,
        signal: Out<Signal>,
        value: Out<i64>,
    ) -> Status {
        wait_in_group(group, kinds, values, signal, value)
    }

    /// The handler is called again for as long as it returns true.
    fn hsa_amd_signal_async_handler(
        signal: Signal,
        kind: u32,
        value: i64,
        handler: Option<extern "C" fn(i64, usize) -> bool>,
        data: usize,
    ) -> Status {
        let handler = handler.filter(|_| kind < 4).ok_or(Code::INVALID_ARGUMENT)?;
        Ok(watcher::HANDLERS.watch(vec![(checked(signal)?, Condition::decode(kind, value))], move || {
            signal.value().is_some_and(|value| handler(value, data))
        })?)
    }

    fn hsa_amd_async_function(function: Option<extern "C" fn(usize)>, data: usize) -> Status {
        let function = function.ok_or(Code::INVALID_ARGUMENT)?;
        Ok(watcher::HANDLERS.watch(Vec::new(), move || {
            function(data);
            false
        })?)
    }

    /// Times are always kept.
    fn hsa_amd_profiling_async_copy_enable() -> Status {
        Ok(())
    }

    fn hsa_amd_profiling_get_dispatch_time(agent: Agent, signal: Signal, times: Out<[u64; 2]>) -> Status {
        agent.gpu()?;
        Ok(times.set(signal.times().ok_or(Code::INVALID_SIGNAL)?)?)
    }

    fn hsa_amd_profiling_get_async_copy_time(signal: Signal, times: Out<[u64; 2]>) -> Status {
        Ok(times.set(signal.times().ok_or(Code::INVALID_SIGNAL)?)?)
    }

    fn hsa_amd_profiling_convert_tick_to_system_domain(agent: Agent, tick: u64, converted: Out<u64>) -> Status {
        agent.gpu()?;
        Ok(converted.set(clock::from_agent_ticks(tick))?)
    }
);
