//! The functions on signals. Each order of memory that HSA has a name for gets the strongest.

use super::agent::Agent;
use super::signal::{Bell, Condition, Signal};
use super::status::{Code, Status};
use super::{require, watcher};
use crate::handles::{Handle, Handles};
use crate::pointers::{In, Out};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

static GROUPS: Handles<Vec<Signal>> = Handles::new();

/// Exports a function that gives no status, once for each suffix.
macro_rules! in_each_order {
    ($($name:ident $orders:tt $parameters:tt -> $result:ty $body:block)*) => {
        $(in_each_order!(@all $name $orders $parameters $result $body);)*
    };
    (@all $name:ident ANY $($rest:tt)*) => {
        in_each_order!(@all $name [relaxed scacquire acquire screlease release scacq_screl acq_rel] $($rest)*);
    };
    (@all $name:ident LOAD $($rest:tt)*) => { in_each_order!(@all $name [relaxed scacquire acquire] $($rest)*); };
    (@all $name:ident STORE $($rest:tt)*) => { in_each_order!(@all $name [relaxed screlease release] $($rest)*); };
    (@all $name:ident [$($order:ident)*] $parameters:tt $result:ty $body:block) => {
        fn $name $parameters -> $result $body
        $(in_each_order!(@one $name $order $parameters $result);)*
    };
    (@one $name:ident $order:ident ($($argument:ident: $ty:ty),* $(,)?) $result:ty) => {
        const _: () = {
            #[unsafe(export_name = concat!("rukh_hsa_", stringify!($name), "_", stringify!($order)))]
            extern "C" fn ordered($($argument: $ty),*) -> $result {
                let name = concat!(stringify!($name), "_", stringify!($order));
                shown!(name, ($($argument),*), $crate::gate::pass(name, || $name($($argument),*)).unwrap_or_default())
            }
        };
    };
}
pub(super) use in_each_order;

pub fn compare_and_swap(cell: &AtomicU64, expected: u64, value: u64) -> u64 {
    cell.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
}

/// A timeout counts nanoseconds.
fn patience(timeout: u64) -> Option<Duration> {
    (timeout < u64::MAX).then(|| Duration::from_nanos(timeout))
}

// Those that return nothing in C may return the old value here.
in_each_order! {
    hsa_signal_load LOAD (signal: Signal) -> i64 { signal.value().unwrap_or(0) }
    hsa_signal_store STORE (signal: Signal, value: u64) -> i64 { signal.update(|cell| cell.swap(value, SeqCst)) }
    hsa_signal_silent_store [relaxed screlease] (signal: Signal, value: u64) -> u64 {
        signal.cell().map_or(0, |cell| cell.swap(value, SeqCst))
    }
    hsa_signal_exchange ANY (signal: Signal, value: u64) -> i64 { hsa_signal_store(signal, value) }
    hsa_signal_add ANY (signal: Signal, value: u64) -> i64 { signal.update(|cell| cell.fetch_add(value, SeqCst)) }
    hsa_signal_subtract ANY (signal: Signal, value: u64) -> i64 { signal.update(|cell| cell.fetch_sub(value, SeqCst)) }
    hsa_signal_and ANY (signal: Signal, value: u64) -> i64 { signal.update(|cell| cell.fetch_and(value, SeqCst)) }
    hsa_signal_or ANY (signal: Signal, value: u64) -> i64 { signal.update(|cell| cell.fetch_or(value, SeqCst)) }
    hsa_signal_xor ANY (signal: Signal, value: u64) -> i64 { signal.update(|cell| cell.fetch_xor(value, SeqCst)) }
    hsa_signal_cas ANY (signal: Signal, expected: u64, value: u64) -> i64 {
        signal.update(|cell| compare_and_swap(cell, expected, value))
    }
    hsa_signal_wait LOAD (signal: Signal, condition: u32, value: i64, timeout: u64) -> i64 {
        let seen = Cell::new(None);
        signal.bell().wait(patience(timeout), || {
            seen.set(signal.value());
            seen.get().is_none_or(|seen| Condition(condition, value).holds_for(seen))
        });
        seen.get().unwrap_or(0)
    }
}

fn conditions(signals: &[Signal], kinds: In<u32>, values: In<i64>) -> Result<Vec<(Signal, Condition)>, Code> {
    let conditions = kinds.to_vec(signals.len())?.into_iter().zip(values.to_vec(signals.len())?);
    Ok(signals.iter().copied().zip(conditions.map(|(kind, value)| Condition(kind, value))).collect())
}

/// Gives the place of the first that met its condition, and its value. Null signals are passed over.
fn wait_for_any(all: &[(Signal, Condition)], most: Option<Duration>) -> Option<(usize, i64)> {
    let found = Cell::new(None);
    Bell::common().wait(most, || {
        let mut values = all.iter().enumerate().filter_map(|(at, (signal, _))| Some((at, signal.value()?))).peekable();
        let is_hopeless = values.peek().is_none();
        found.set(values.find(|&(at, value)| all[at].1.holds_for(value)));
        is_hopeless || found.get().is_some()
    });
    found.get()
}

fn wait_in_group(group: Handle, kinds: In<u32>, values: In<i64>, signal: Out<Signal>, value: Out<i64>) -> Status {
    let signals = GROUPS.get(group).ok_or(Code::INVALID_SIGNAL_GROUP)?;
    require(!signal.is_null() && !value.is_null())?;
    let (at, seen) = wait_for_any(&conditions(&signals, kinds, values)?, None).ok_or(Code::INVALID_SIGNAL)?;
    Ok(signal.set(signals[at]).and(value.set(seen))?)
}

/// The place of the signal, or all ones after a timeout.
#[unsafe(export_name = "rukh_hsa_hsa_amd_signal_wait_any")]
extern "C" fn wait_any(
    count: u32,
    signals: In<Signal>,
    kinds: In<u32>,
    values: In<i64>,
    timeout: u64,
    _: u32,
    value: Out<i64>,
) -> u32 {
    let wait =
        || wait_for_any(&conditions(&signals.to_vec(count as usize).ok()?, kinds, values).ok()?, patience(timeout));
    let found = crate::gate::pass("hsa_amd_signal_wait_any", wait).ok().flatten();
    found.inspect(|found| value.offer(found.1)).map_or(u32::MAX, |found| found.0 as u32)
}

/// 0, or all ones after a timeout.
#[unsafe(export_name = "rukh_hsa_hsa_amd_signal_wait_all")]
extern "C" fn wait_all(
    count: u32,
    signals: In<Signal>,
    kinds: In<u32>,
    values: In<i64>,
    timeout: u64,
    _: u32,
    seen: Out<i64>,
) -> u32 {
    let wait = || {
        let all = conditions(&signals.to_vec(count as usize).ok()?, kinds, values).ok()?;
        let met = vec![Cell::new(None); all.len()];
        let look = |((signal, condition), met): (&(Signal, Condition), &Cell<Option<i64>>)| {
            met.set(
                met.get()
                    .or_else(|| signal.value().map_or(Some(0), |value| condition.holds_for(value).then_some(value))),
            );
            usize::from(met.get().is_some())
        };
        Bell::common()
            .wait(patience(timeout), || all.iter().zip(&met).map(look).sum::<usize>() == all.len())
            .then_some(())?;
        let _ = seen.set_all(met.iter().map(|met| met.get().unwrap_or(0)));
        Some(0)
    };
    crate::gate::pass("hsa_amd_signal_wait_all", wait).ok().flatten().unwrap_or(u32::MAX)
}

fn create(value: i64, count: u32, consumers: In<Agent>, signal: Out<Signal>) -> Status {
    signal.require()?;
    let consumers = consumers.to_vec(count as usize)?;
    consumers.iter().try_for_each(|agent| agent.device().map(drop))?;
    require(Agent::all()?.all(|agent| consumers.iter().filter(|&&consumer| consumer == agent).count() <= 1))?;
    Ok(signal.set(Signal::create(value)?)?)
}

export!(
    fn hsa_signal_create(value: i64, count: u32, consumers: In<Agent>, signal: Out<Signal>) -> Status {
        create(value, count, consumers, signal)
    }

    fn hsa_amd_signal_create(
        value: i64,
        count: u32,
        consumers: In<Agent>,
        _attributes: u64,
        signal: Out<Signal>,
    ) -> Status {
        create(value, count, consumers, signal)
    }

    fn hsa_signal_destroy(signal: Signal) -> Status {
        require(signal != Signal::NONE).and_then(|()| signal.destroy())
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
        let signals = signals.to_vec(count as usize)?.into_iter().map(Signal::check).collect::<Result<_, _>>()?;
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
        watcher::HANDLERS.watch(vec![(signal.check()?, Condition(kind, value))], move || {
            signal.value().is_some_and(|value| handler(value, data))
        })
    }

    fn hsa_amd_async_function(function: Option<extern "C" fn(usize)>, data: usize) -> Status {
        let function = function.ok_or(Code::INVALID_ARGUMENT)?;
        watcher::HANDLERS.watch(Vec::new(), move || {
            function(data);
            false
        })
    }

    /// Times are always kept.
    fn hsa_amd_profiling_async_copy_enable() -> Status {
        Ok(())
    }

    fn hsa_amd_profiling_get_dispatch_time(agent: Agent, signal: Signal, times: Out<[u64; 2]>) -> Status {
        agent.gpu()?;
        Ok(times.set(signal.times()?)?)
    }

    fn hsa_amd_profiling_get_async_copy_time(signal: Signal, times: Out<[u64; 2]>) -> Status {
        Ok(times.set(signal.times()?)?)
    }

    fn hsa_amd_profiling_convert_tick_to_system_domain(agent: Agent, tick: u64, converted: Out<u64>) -> Status {
        agent.gpu()?;
        Ok(converted.set(super::system::from_agent_ticks(tick))?)
    }
);
